// The like of plain_roce.h for what fills most other captures: TCP over Ethernet, at most one tag,
// and IPv4 without options.
#pragma once

#include "wire/decode.h"

namespace rdmascope {

/// False, with `packet` untouched, for any other frame.
inline bool decode_plain_tcp(const Frame& frame, Packet& packet) {
  constexpr std::uint32_t ip_size = 20;
  constexpr std::uint32_t least_tcp_size = 20;
  constexpr std::uint8_t tcp_protocol = 6;
  const std::uint8_t* data = frame.data;
  const std::uint32_t captured = frame.captured_length;
  if (frame.link_type != LinkType::ethernet || captured < 14) return false;
  const bool tagged = load_be16(data + 12) == 0x8100;
  const std::uint32_t ip_at = tagged ? 18 : 14;
  if (captured < ip_at + ip_size + least_tcp_size) return false;
  const std::uint16_t tag = tagged ? load_be16(data + 14) : 0;
  const std::uint8_t* ip = data + ip_at;
  const std::uint8_t* tcp = ip + ip_size;
  const std::uint32_t tcp_size = (tcp[12] >> 4) * 4U;
  const std::uint32_t payload_at = ip_at + ip_size + tcp_size;
  const std::uint32_t end = ip_at + load_be16(ip + 2);
  if (load_be32(ip - 2) >> 8 != 0x080045 || (load_be32(ip + 6) & 0x3fff00ff) != tcp_protocol ||
      tcp_size < least_tcp_size || payload_at > end) {
    return false;
  }
  new (&packet) Packet{.data = data,
                       .time = frame.time,
                       .src = Address::ipv4(load_be32(ip + 12)),
                       .dst = Address::ipv4(load_be32(ip + 16)),
                       .frame = frame.number,
                       .captured_length = captured,
                       .wire_length = end,
                       .payload_length = end - payload_at,
                       .ip_protocol = tcp_protocol,
                       .interface = frame.interface,
                       .vlan = static_cast<std::uint16_t>(tag & 0xfff),
                       .src_port = load_be16(tcp),
                       .dst_port = load_be16(tcp + 2),
                       .ip_id = load_be16(ip + 4),
                       .link_at = 0,
                       .network_at = static_cast<std::uint16_t>(ip_at),
                       .transport_at = static_cast<std::uint16_t>(ip_at + ip_size),
                       .payload_at = static_cast<std::uint16_t>(payload_at),
                       .kind = PacketKind::tcp,
                       .traffic_class = ip[1],
                       .ttl = ip[8],
                       .pcp_or_sl = static_cast<std::uint8_t>(tag >> 13),
                       .tagged = tagged,
                       .cut = end > captured};
  return true;
}

}  // namespace rdmascope
