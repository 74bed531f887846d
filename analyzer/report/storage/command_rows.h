// The output of `rdmascope commands`.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <queue>
#include <utility>

#include "analysis/storage/command_sink.h"
#include "model/host_names.h"

namespace rdmascope::storage {

/// Writes a row for each command as the capture is read, so that memory does not follow their
/// number. Rows are in the order of sending, but for a command that outlasts very many others.
class CommandRows final : public CommandSink {
 public:
  enum class Format : std::uint8_t { text, csv, json };

  CommandRows(Format format, HostNames names, std::ostream& out)
      : format_{format}, names_{std::move(names)}, out_{out} {}

  /// The time of the capture's first frame. Rows wait for it.
  void set_start(Nanos start) { start_ = start; }
  void on_command(const PairKey& pair, const Command& command,
                  std::span<const CommandPart> parts) override;
  /// Returns the number of rows.
  std::uint64_t finish();

 private:
  struct Row {
    PairKey pair;
    Command command;

    /// The queue's top is its greatest.
    bool operator<(const Row& other) const {
      return std::pair{command.span.first.frame, command.id} >
             std::pair{other.command.span.first.frame, other.command.id};
    }
  };

  void write_heading();
  void write_earliest();
  void write_text(const Row& row);

  Format format_;
  HostNames names_;
  std::ostream& out_;
  std::optional<Nanos> start_;
  std::priority_queue<Row> pending_;
  std::uint64_t written_ = 0;
  /// Of the text's columns, as the first rows need them.
  std::size_t hosts_width_ = 18;
  std::size_t operation_width_ = 9;
};

}  // namespace rdmascope::storage
