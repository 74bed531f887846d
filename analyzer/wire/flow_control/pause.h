// MAC Control frames that pause a link: PAUSE (IEEE 802.3, annex 31B) and PFC (IEEE 802.1Qbb).
//   PAUSE: opcode (2), quanta (2).   PFC: opcode (2), enable vector (2), 8 × quanta (2).
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "wire/field.h"
#include "wire/packet.h"

namespace rdmascope {

namespace pfc {
inline constexpr Field protocol = heading("rdma.pfc", "Priority flow control");
inline constexpr Field enable{"rdma.pfc.enable", "Priorities addressed", {24, 8}, Display::hex};
inline constexpr Field priority{"rdma.pfc.priority", "Priority", {0, 8}};
inline constexpr Field quanta{"rdma.pfc.quanta", "Quanta", {0, 16}};
inline constexpr Field duration{"rdma.pfc.duration", "Duration", {}, Display::seconds};
inline constexpr Field resume{"rdma.pfc.resume", "Resumes at once", {}, Display::marker};
constexpr unsigned quanta_at(unsigned index) { return 4 + 2 * index; }
}  // namespace pfc

namespace link_pause {
inline constexpr Field protocol = heading("rdma.pause", "PAUSE of all priorities");
inline constexpr Field quanta{"rdma.pause.quanta", "Quanta", {16, 16}};
inline constexpr Field duration{"rdma.pause.duration", "Duration", {}, Display::seconds};
}  // namespace link_pause

/// Where a priority is expected, this stands for an 802.3x PAUSE, which stops all eight.
inline constexpr std::uint8_t all_priorities = 8;

/// Quanta by priority, then for all_priorities. Absent where the frame leaves the timer alone.
using PauseRequest = std::array<std::optional<std::uint16_t>, all_priorities + 1>;

/// As much as was captured; nothing for a packet of another kind.
inline PauseRequest read_pause(const Packet& packet) {
  PauseRequest request;
  const Bytes body = packet.from(packet.transport_at);
  if (body.size() < 4) return request;
  if (packet.kind == PacketKind::pause) {
    request[all_priorities] = read<link_pause::quanta>(body.data());
  } else if (packet.kind == PacketKind::pfc) {
    const unsigned enabled = read<pfc::enable>(body.data());
    for (unsigned i = 0; i < all_priorities && pfc::quanta_at(i) + 2 <= body.size(); ++i) {
      if ((enabled >> i & 1) != 0) request[i] = load_be16(&body[pfc::quanta_at(i)]);
    }
  }
  return request;
}

/// A quantum is 512 bit times. `link_speed`, in bits a second, is not 0.
constexpr Nanos pause_duration(std::uint16_t quanta, std::uint64_t link_speed) {
  return static_cast<Nanos>(std::uint64_t{quanta} * 512 * second / link_speed);
}

}  // namespace rdmascope
