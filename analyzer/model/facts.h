#pragma once

#include <any>
#include <vector>

#include "capture/capture_info.h"
#include "model/census.h"
#include "model/fabric/fabric_facts.h"
#include "model/iwarp_facts.h"
#include "model/limits.h"
#include "model/path_facts.h"
#include "model/stream.h"
#include "model/subnet/subnet_facts.h"
#include "model/totals.h"
#include "model/transport_facts.h"

namespace rdmascope {

/// All that was counted and measured in a capture. Rules read these, never packets.
struct Facts {
  CaptureInfo capture;
  Census census;
  Totals totals;
  Streams streams;
  /// Streams that ended with nothing wrong, past the cap of that list.
  std::uint64_t streams_not_listed = 0;
  std::vector<LimitReached> limits;
  TransportFacts transport;
  FabricFacts fabric;
  IwarpFacts iwarp;
  SubnetFacts subnet;
  /// Filled only by `rdmascope path`.
  PathFacts path;
  /// What each Consumer concluded, in a type of its own.
  std::vector<std::any> conclusions;

  /// Null if no consumer concluded one.
  template <typename Conclusion>
  const Conclusion* find() const {
    for (const std::any& each : conclusions) {
      if (const auto* found = std::any_cast<Conclusion>(&each)) return found;
    }
    return nullptr;
  }
};

}  // namespace rdmascope
