// The messages of NCCL, UCX, the kernel and the verbs examples that say something about RDMA.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "analysis/evidence/logs/logs.h"

namespace rdmascope::evidence {

/// One message, split where its phrase begins.
struct LogMessage {
  std::string_view prefix;
  std::string_view body;
};

/// What one message says. At most one of its two halves is filled.
struct Statement {
  /// An error, if it has a kind, without its place and its author.
  LogEvent event;
  /// Some errors take two lines. NCCL gives the QP on the line before, and UCX on the line after.
  enum class Part : std::uint8_t { whole, first, last } part = Part::whole;

  std::optional<std::uint32_t> rank;
  /// 0 where the rank is only implied.
  std::uint64_t ranks_in_all = 0;
  std::optional<Address> socket_address;
  std::optional<Address> own_address;
  std::optional<std::uint32_t> own_qp;
};

struct Wording {
  /// What every such message contains. See PhraseFinder for its least length.
  std::string_view phrase;
  /// Returns false if the message turns out to be something else.
  bool (*read)(const LogMessage&, Statement&);
  /// It counts only on a line that no other wording takes for an error.
  bool last_resort = false;
};

std::span<const Wording> wordings();

}  // namespace rdmascope::evidence
