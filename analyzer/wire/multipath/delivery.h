// What MRC and Ultra Ethernet have in common: they spray a flow's packets over many paths, and say
// in their headers what was resent, refused or marked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wire/packet.h"

namespace rdmascope {

struct DeliveryReport {
  enum class Role : std::uint8_t { data, ack, nack, control };
  Role role = Role::control;
  /// Of data: MRC's destination QP, or Ultra Ethernet's source context. Absent without either.
  std::optional<std::uint32_t> flow;
  bool resent = false;
  bool echoes_ecn = false;
  /// 0 if the capture cut it off.
  std::uint8_t nack_reason = 0;

  // The two protocols share these codes.
  bool tells_of_trim() const { return nack_reason == 1 || tells_of_last_hop(); }
  bool tells_of_last_hop() const { return nack_reason == 2; }
};

inline bool is_multipath(const Packet& packet) {
  return packet.kind == PacketKind::mrc || packet.kind == PacketKind::uet;
}
/// For a packet that is_multipath().
DeliveryReport read_delivery(const Packet& packet);
/// "no buffer", or "code 0x2c".
std::string nack_reason_text(PacketKind protocol, std::uint8_t reason);

}  // namespace rdmascope
