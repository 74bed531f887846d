#pragma once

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
  std::vector<LimitReached> limits;
  TransportFacts transport;
  FabricFacts fabric;
  IwarpFacts iwarp;
  SubnetFacts subnet;
  /// Filled only by `rdmascope path`.
  PathFacts path;
};

}  // namespace rdmascope
