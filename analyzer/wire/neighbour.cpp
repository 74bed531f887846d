#include "wire/neighbour.h"

#include <netinet/in.h>

#include "wire/ethertype.h"

namespace rdmascope {
namespace {

std::optional<NeighbourMessage> read_arp(Bytes body) {
  constexpr std::size_t arp_size = 28;
  // Ethernet, IPv4, and their address lengths.
  constexpr std::uint64_t arp_for_ipv4 = 0x0001'0800'0604;
  const std::uint8_t* arp = body.data();
  if (body.size() < arp_size || load_be64(arp) >> 16 != arp_for_ipv4) return std::nullopt;

  const std::uint32_t sender = load_be32(arp + 14);
  const std::uint32_t target = load_be32(arp + 24);
  NeighbourMessage message;
  // A probe for an address of its own has no sender.
  if (sender == 0) return message;
  message.owner = Address::ipv4(sender);
  message.mac = load_mac(arp + 8);
  if (load_be16(arp + 6) == 1 && target != sender) message.sought = Address::ipv4(target);
  return message;
}

std::optional<NeighbourMessage> read_discovery(const Packet& packet) {
  constexpr std::uint8_t solicitation = 135;
  constexpr std::uint8_t advertisement = 136;
  constexpr std::size_t options_at = 24;
  const Bytes icmp = packet.from(packet.transport_at);
  if (icmp.size() < options_at || (icmp[0] != solicitation && icmp[0] != advertisement))
    return std::nullopt;
  const bool asks = icmp[0] == solicitation;
  const Address target = Address::gid(&icmp[8]);
  if (!packet.src.is_set()) return std::nullopt;
  NeighbourMessage message{asks ? packet.src : target, packet.src_mac(), asks ? target : Address{}};
  // Option 1 is the source's link-layer address, and option 2 the target's.
  for (std::size_t at = options_at; at + 8 <= icmp.size() && icmp[at + 1] != 0;
       at += std::size_t{8} * icmp[at + 1]) {
    if (icmp[at] == (asks ? 1 : 2)) message.mac = load_mac(&icmp[at + 2]);
  }
  return message;
}

}  // namespace

std::optional<NeighbourMessage> read_neighbour_message(const Packet& packet) {
  if (!packet.has_ethernet()) return std::nullopt;
  if (packet.kind == PacketKind::other && packet.ethertype() == ethertype::arp)
    return read_arp(packet.from(packet.transport_at));
  if (packet.kind == PacketKind::ip && packet.ip_protocol == IPPROTO_ICMPV6)
    return read_discovery(packet);
  return std::nullopt;
}

}  // namespace rdmascope
