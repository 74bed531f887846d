#pragma once

#include "track/ledger.h"
#include "track/transport/transport_facts.h"

namespace rdmascope {

class TransportTracker {
 public:
  explicit TransportTracker(Ledger& /*ledger*/) {}
  void on_packet(const Packet& /*packet*/, Observation& /*seen*/) {}
  TransportFacts finish(Moment /*end*/) { return {}; }
};

}  // namespace rdmascope
