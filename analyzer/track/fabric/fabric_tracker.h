#pragma once

#include "capture/capture_info.h"
#include "track/fabric/fabric_facts.h"
#include "track/fabric/fabric_options.h"
#include "track/ledger.h"
#include "track/transport/transport_facts.h"

namespace rdmascope {

/// Congestion, pauses and traffic classes.
class FabricTracker {
 public:
  FabricTracker(Ledger& /*ledger*/, const FabricOptions& /*options*/) {}

  /// The capture's interfaces, given before the first packet of each.
  void set_interfaces(const std::vector<CaptureInterface>& /*interfaces*/) {}
  /// A packet with a BTH that is not a copy.
  void on_rdma(const Packet& /*packet*/, const Observation& /*seen*/) {}
  /// Any other frame. TCP that carries iWARP has a stream.
  void on_other(const Packet& /*packet*/, const Observation& /*seen*/) {}
  FabricFacts finish(const TransportFacts& /*transport*/, Moment /*end*/) { return {}; }
};

}  // namespace rdmascope
