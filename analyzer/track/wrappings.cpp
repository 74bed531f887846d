#include "track/wrappings.h"

#include <netinet/in.h>

#include <algorithm>
#include <span>

namespace rdmascope {
namespace {

/// Smaller values are lengths.
constexpr std::uint16_t least_ethertype = 0x0600;
/// ARP, RARP, MAC control, LACP, 802.1X, PTP, connectivity checks, FCoE with FIP, and loopback.
constexpr std::uint16_t plain_ethertypes[] = {0x0806, 0x8035, 0x8808, 0x8809, 0x888e,
                                              0x88f7, 0x8902, 0x8906, 0x8914, 0x9000};
/// IPv4, IPv6, GRE, ESP, IPv4's AH, EtherIP, L2TP, MPLS, Ethernet, NSH and Ultra Ethernet. Those
/// that we decode come here only in a form that we do not know.
constexpr std::uint16_t tunnel_protocols[] = {4, 41, 47, 50, 51, 97, 115, 137, 143, 145, 253};
/// PSP, L2TP, GTP, LISP, IPsec, GRE, VXLAN and its GPE, Ultra Ethernet, MRC, GUE, Geneve, sFlow,
/// MPLS, Linux's VXLAN, TZSP and WireGuard.
constexpr std::uint16_t tunnel_ports[] = {1000, 1701, 2152, 4341, 4500, 4754, 4789,  4790, 4793,
                                          4971, 6080, 6081, 6343, 6635, 8472, 37008, 51820};

bool is_among(std::span<const std::uint16_t> values, std::uint16_t value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

}  // namespace

std::optional<Wrapping> undecoded_wrapping(const Packet& packet) {
  using By = Wrapping::Field;
  if (packet.kind == PacketKind::unknown_link) return Wrapping{By::link_type};
  if (packet.kind == PacketKind::sflow && packet.cut) return Wrapping{By::cut};
  if (packet.kind != PacketKind::other && packet.kind != PacketKind::ip) return std::nullopt;
  // A record of no bytes marks a time, and hides nothing.
  if (packet.headers_cut && packet.captured_length != 0) return Wrapping{By::cut};
  if (packet.kind == PacketKind::other) {
    const std::uint16_t type = packet.ethertype();
    if (type < least_ethertype || is_among(plain_ethertypes, type)) return std::nullopt;
    return Wrapping{By::ethertype, type};
  }
  const bool is_tunnel = is_among(tunnel_protocols, packet.ip_protocol);
  if (packet.fragment) {
    // The first fragment of GRE has the headers, and is decoded.
    const bool hides =
        is_tunnel ? packet.ip_protocol != IPPROTO_GRE : packet.ip_protocol == IPPROTO_UDP;
    return hides ? std::optional{Wrapping{By::fragment}} : std::nullopt;
  }
  if (is_tunnel) return Wrapping{By::ip_protocol, packet.ip_protocol};
  if (packet.ip_protocol == IPPROTO_UDP && is_among(tunnel_ports, packet.dst_port))
    return Wrapping{By::udp_port, packet.dst_port};
  return std::nullopt;
}

}  // namespace rdmascope
