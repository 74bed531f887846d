#include "track/traffic/wrappings.h"

#include <netinet/in.h>

#include <algorithm>
#include <span>

namespace rdmascope {
namespace {

constexpr std::uint16_t least_ethertype = 0x0600;
constexpr std::uint16_t vlan_ethertypes[] = {0x8100, 0x88a8, 0x9100};
/// ARP, RARP, MAC control, LACP, 802.1X, PTP, connectivity checks, FCoE with FIP, and loopback.
constexpr std::uint16_t plain_ethertypes[] = {0x0806, 0x8035, 0x8808, 0x8809, 0x888e,
                                              0x88f7, 0x8902, 0x8906, 0x8914, 0x9000};
/// IPv4, IPv6, GRE, ESP, EtherIP, L2TP, MPLS, and Ethernet under SRv6.
constexpr std::uint16_t tunnel_protocols[] = {4, 41, 47, 50, 97, 115, 137, 143};
/// PSP, IPsec, GRE, VXLAN and its GPE, Ultra Ethernet, Geneve, sFlow, MPLS, Linux's VXLAN, and
/// TZSP.
constexpr std::uint16_t tunnel_ports[] = {1000, 4500, 4754, 4789, 4790, 4793,
                                          6081, 6343, 6635, 8472, 37008};

bool is_among(std::span<const std::uint16_t> values, std::uint16_t value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

std::optional<Wrapping> unknown_ethertype(const Packet& packet) {
  constexpr std::size_t first_type_at = 12;
  constexpr std::size_t tag_size = 4;
  const Bytes frame = packet.from(packet.link_at);
  for (std::size_t at = first_type_at; at + 2 <= frame.size(); at += tag_size) {
    const std::uint16_t type = load_be16(&frame[at]);
    if (is_among(vlan_ethertypes, type)) continue;
    if (type < least_ethertype || is_among(plain_ethertypes, type)) break;
    return Wrapping{Wrapping::Field::ethertype, type};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Wrapping> undecoded_wrapping(const Packet& packet) {
  if (packet.kind == PacketKind::other) return unknown_ethertype(packet);
  if (packet.kind != PacketKind::ip) return std::nullopt;
  if (is_among(tunnel_protocols, packet.ip_protocol))
    return Wrapping{Wrapping::Field::ip_protocol, packet.ip_protocol};
  if (packet.ip_protocol == IPPROTO_UDP && is_among(tunnel_ports, packet.dst_port))
    return Wrapping{Wrapping::Field::udp_port, packet.dst_port};
  return std::nullopt;
}

}  // namespace rdmascope
