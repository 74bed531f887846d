#pragma once

#include <vector>

#include "capture/capture_info.h"
#include "track/census.h"
#include "track/fabric/fabric_facts.h"
#include "track/iwarp/iwarp_facts.h"
#include "track/ledger.h"
#include "track/path/path_facts.h"
#include "track/subnet/subnet_facts.h"
#include "track/transport/transport_facts.h"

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
