#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "statistics/follow/transcript.h"
#include "track/iwarp/mpa_framer.h"
#include "track/iwarp/startup_reader.h"
#include "track/iwarp/tcp_reassembly.h"

namespace rdmascope::plugin {

/// The payloads of one TCP connection's FPDUs, in order, without MPA's and DDP's framing. The
/// engine keeps no payload, so its reassembly and framer are run again here.
///
/// Whoever sends the first data is Wireshark's client.
class IwarpFollower {
 public:
  void add(const Packet& packet, Transcript& out);

 private:
  enum class Stage : std::uint8_t { startup, before_fpdus, fpdus };
  struct Direction {
    TcpReassembly reassembly;
    StartupReader startup;
    MpaFramer framer;
    Stage stage = Stage::startup;
    /// What its MPA request or reply asked of the other direction.
    std::optional<bool> wants_markers;
    std::uint64_t acknowledged = 0;
    std::uint64_t undecoded_shown = 0;
    /// The record that says what has been captured but cannot be shown yet, or null.
    GList* waiting = nullptr;
  };

  void read(bool from_server, Piece piece, Transcript& out);
  void read_startup(bool from_server, Piece& piece);
  void show(bool from_server, const FramedFpdu& fpdu, Transcript& out);
  void mark_waiting(bool from_server, Transcript& out);
  Direction& direction(bool from_server) { return directions_[from_server ? 1 : 0]; }

  std::optional<std::pair<Address, std::uint16_t>> client_;
  std::array<Direction, 2> directions_;
  MpaContext context_{.is_iwarp = true};
};

}  // namespace rdmascope::plugin
