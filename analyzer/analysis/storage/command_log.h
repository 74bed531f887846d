#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <deque>
#include <utility>

#include "analysis/storage/command_sink.h"

namespace rdmascope::storage {

/// Every command, found by its frames. Only `decode` and the plugin keep one.
class CommandLog final : public CommandSink {
 public:
  struct Entry {
    Command command;
    FrameNumber first_data = 0;
    FrameNumber completion = 0;
  };
  struct Match {
    const Entry* entry;
    CommandPart::Role role;
  };

  void on_command(const PairKey& pair, const Command& command,
                  std::span<const CommandPart> parts) override;

  bool empty() const { return entries_.empty(); }
  /// The commands that have a message of `stream` at that frame. One TCP segment may hold several.
  absl::InlinedVector<Match, 1> at(StreamId stream, FrameNumber frame) const;

 private:
  struct Stretch {
    FrameNumber first;
    const Entry* entry;
    CommandPart::Role role;
  };

  std::deque<Entry> entries_;
  /// By stream and last frame.
  absl::btree_multimap<std::pair<StreamId, FrameNumber>, Stretch> stretches_;
};

}  // namespace rdmascope::storage
