// Ethernet II with any stack of VLAN tags (IEEE 802.3, 802.1Q).
#include "wire/layers.h"

namespace rdmascope {
namespace {

namespace ethertype {
constexpr std::uint16_t ipv4 = 0x0800;
constexpr std::uint16_t ipv6 = 0x86dd;
constexpr std::uint16_t roce_v1 = 0x8915;
constexpr std::uint16_t mac_control = 0x8808;
constexpr std::uint16_t lldp = 0x88cc;
constexpr bool is_tag(std::uint16_t type) {
  return type == 0x8100 || type == 0x88a8 || type == 0x9100;
}
}  // namespace ethertype

void walk_mac_control(Walk& walk) {
  constexpr std::uint16_t pause_opcode = 0x0001;
  constexpr std::uint16_t pfc_opcode = 0x0101;
  if (!walk.has(2)) return;
  const std::uint16_t opcode = load_be16(walk.here());
  if (opcode != pause_opcode && opcode != pfc_opcode) return;
  walk.packet.kind = opcode == pfc_opcode ? PacketKind::pfc : PacketKind::pause;
  walk.packet.transport_at = walk.offset;
}

}  // namespace

Layer walk_ethernet(Walk& walk) {
  constexpr std::uint32_t header_size = 14;
  if (!walk.has(header_size)) return Layer::done;
  walk.packet.link_at = walk.offset;
  walk.offset += header_size;
  return walk_ethertype(walk, load_be16(walk.here() - 2));
}

Layer walk_ethertype(Walk& walk, std::uint16_t type) {
  Packet& packet = walk.packet;
  while (ethertype::is_tag(type)) {
    if (!walk.has(4) || !walk.enter_wrapper()) return Layer::done;
    const std::uint16_t tag = load_be16(walk.here());
    // Switches on this link queue by the outer tag.
    if (!packet.tagged) packet.pcp_or_sl = tag >> 13;
    packet.tagged = true;
    packet.vlan = tag & 0xfff;
    type = load_be16(walk.here() + 2);
    walk.offset += 4;
  }
  if (type == ethertype::ipv4 || type == ethertype::ipv6) return Layer::ip;
  if (type == ethertype::roce_v1) walk_roce_v1(walk);
  if (type == ethertype::mac_control) walk_mac_control(walk);
  if (type == ethertype::lldp) {
    packet.kind = PacketKind::lldp;
    packet.transport_at = walk.offset;
  }
  return Layer::done;
}

}  // namespace rdmascope
