#include "wire/multipath/delivery.h"

#include <fmt/format.h>

#include "wire/infiniband/bth.h"
#include "wire/multipath/mrc.h"
#include "wire/multipath/uet.h"

namespace rdmascope {
namespace {

/// 0 if the capture lacks it.
template <const Field& field>
std::uint32_t read_if_captured(Bytes header) {
  return field.bits.first_byte() + field.bits.byte_count() <= header.size()
             ? read<field>(header.data())
             : 0;
}

DeliveryReport read_mrc_delivery(const Packet& packet) {
  using Purpose = DeliveryReport::Role;
  if (mrc::is_write(packet.opcode)) {
    return {Purpose::data, std::uint32_t{packet.dest_qp},
            read<mrc::resent>(packet.data + packet.transport_at)};
  }
  const Bytes header = packet.from(packet.transport_at + bth::layout.size);
  if (packet.opcode == mrc::sack)
    return {.role = Purpose::ack,
            .echoes_ecn = read_if_captured<mrc::seth::path_mark>(header) != 0};
  if (packet.opcode == mrc::nack) {
    return {.role = Purpose::nack,
            .nack_reason = static_cast<std::uint8_t>(read_if_captured<mrc::neth::reason>(header))};
  }
  return {packet.opcode == mrc::ack ? Purpose::ack : Purpose::control};
}

DeliveryReport read_uet_delivery(const Packet& packet) {
  using Purpose = DeliveryReport::Role;
  const Bytes header = packet.from(packet.transport_at);
  const bool resent = read_if_captured<uet::resent>(header) != 0;
  const bool echo = read_if_captured<uet::ecn_echo>(header) != 0;
  switch (uet::delivery_of(packet.opcode)->role) {
    case uet::Role::request:
      return {Purpose::data, read_if_captured<uet::src_context>(header), resent};
    case uet::Role::connectionless:
      return {.role = Purpose::data, .resent = resent};
    case uet::Role::ack:
      return {.role = Purpose::ack, .echoes_ecn = echo};
    case uet::Role::nack:
      return {.role = Purpose::nack,
              .echoes_ecn = echo,
              .nack_reason = static_cast<std::uint8_t>(read_if_captured<uet::nack_reason>(header))};
    default:
      return {};
  }
}

}  // namespace

DeliveryReport read_delivery(const Packet& packet) {
  return packet.kind == PacketKind::mrc ? read_mrc_delivery(packet) : read_uet_delivery(packet);
}

std::string nack_reason_text(PacketKind protocol, std::uint8_t reason) {
  const std::string_view name = protocol == PacketKind::mrc ? name_of(mrc::nack_reasons, reason)
                                                            : name_of(uet::nack_reasons, reason);
  return name.empty() ? fmt::format("code {:#04x}", reason) : std::string{name};
}

}  // namespace rdmascope
