// The commands that a connection has left without a completion, and how long they waited.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "analysis/storage/storage_facts.h"
#include "model/facts.h"

namespace rdmascope::storage {

/// What is known of a connection besides its finished commands.
struct Remains {
  PairKey pair;
  /// The initiator's, and the target's or `no_stream`.
  std::array<StreamId, 2> streams{};
  std::vector<Unanswered> waiting;
  FrameNumber last_command_frame = 0;
  /// A fatal NAK that ended it.
  Moment broken;
  Nanos out_of_credits = 0;
  /// It has had a message in this window.
  bool active = true;
  bool is_iwarp = false;
  /// Its last message, if it is known to be over.
  Moment left_at;
};

/// Counts the connection itself, but not what waits on it.
void add_connection(const Remains& remains, PairFacts& pair);
/// Counts both. `facts` tell when connections ended, and what was never acknowledged.
void add_remains(std::span<const Remains> all, const Facts& facts, StorageFacts& storage);

}  // namespace rdmascope::storage
