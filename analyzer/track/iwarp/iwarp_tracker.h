#pragma once

#include <memory>

#include "track/iwarp/iwarp_facts.h"
#include "track/iwarp/iwarp_log.h"
#include "track/ledger.h"

namespace rdmascope {

/// Picks the iWARP connections out of all TCP, and follows them. It keeps nothing on the others.
class IwarpTracker {
 public:
  IwarpTracker(Ledger& ledger, bool check_crcs);
  ~IwarpTracker();

  /// Any TCP segment. The observation has a stream if its connection is iWARP.
  Observation on_tcp(const Packet& packet);
  IwarpFacts finish(Moment end);
  /// Empty unless the ledger keeps notes.
  const IwarpLog& log() const;

 private:
  class Table;
  std::unique_ptr<Table> table_;
};

}  // namespace rdmascope
