// What a watch tells the outside, as it happens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "model/severity.h"

namespace rdmascope::watch {

struct Notice {
  enum class Kind : std::uint8_t { raised, updated, cleared, saved };
  Kind kind = Kind::raised;
  Severity severity = Severity::off;
  /// One line, without its end.
  std::string json;
  /// The same for people; printable.
  std::string headline;
};

struct Status {
  /// Packet time; 0 until it is known.
  Nanos now = 0;
  std::uint64_t frames = 0;
  /// By the capture itself. Absent where that is unknown.
  std::optional<std::uint64_t> dropped;
  /// Absent on a pipe.
  std::optional<bool> link_up;
  std::uint64_t clock_steps = 0;
  std::uint64_t open_errors = 0;
  std::uint64_t open_warnings = 0;
  /// Absent without a ring.
  std::optional<std::uint64_t> ring_bytes;
};

/// Is called from several threads, and must never wait for anything slow.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void on_notice(const Notice& notice) = 0;
  /// About the watch itself, and not about the network.
  virtual void on_message(const std::string& message) = 0;
  virtual void on_status(const Status& status) = 0;
};

}  // namespace rdmascope::watch
