#pragma once

#include "track/ledger.h"
#include "track/subnet/subnet_facts.h"

namespace rdmascope {

class SubnetTracker {
 public:
  explicit SubnetTracker(Ledger& /*ledger*/) {}

  /// Any native InfiniBand packet that is not a copy.
  void on_packet(const Packet& /*packet*/, const Observation& /*seen*/) {}
  SubnetFacts finish(Moment /*end*/) { return {}; }
};

}  // namespace rdmascope
