#pragma once

#include "track/iwarp/iwarp_facts.h"
#include "track/ledger.h"

namespace rdmascope {

class IwarpTracker {
 public:
  IwarpTracker(Ledger& /*ledger*/, bool /*check_crcs*/) {}

  /// Any TCP segment. The observation has a stream if its connection is iWARP.
  Observation on_tcp(const Packet& /*packet*/) { return {}; }
  IwarpFacts finish(Moment /*end*/) { return {}; }
};

}  // namespace rdmascope
