#pragma once

#include <cstdint>
#include <span>

#include "analysis/storage/command.h"
#include "analysis/storage/storage_facts.h"

namespace rdmascope::storage {

/// One RDMA message of a command.
struct CommandPart {
  enum class Role : std::uint8_t { command, data, completion };
  Role role = Role::command;
  /// Its responses may lie among those of other READs.
  bool is_read = false;
  StreamId stream = no_stream;
  FrameNumber first = 0;
  FrameNumber last = 0;
};

/// Takes each command once its end is known, or at the end of the input.
class CommandSink {
 public:
  virtual ~CommandSink() = default;
  virtual void on_command(const PairKey& pair, const Command& command,
                          std::span<const CommandPart> parts) = 0;
};

}  // namespace rdmascope::storage
