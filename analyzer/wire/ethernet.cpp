// Ethernet II with any stack of VLAN tags (IEEE 802.3, 802.1Q), E-Tags (802.1BR), Cisco's VN-Tags
// and Arista's timestamps.
#include "wire/arista.h"
#include "wire/ethertype.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

void walk_mac_control(Walk& walk) {
  constexpr std::uint16_t pause_opcode = 0x0001;
  constexpr std::uint16_t pfc_opcode = 0x0101;
  if (!walk.has(2)) return;
  const std::uint16_t opcode = load_be16(walk.here());
  if (opcode != pause_opcode && opcode != pfc_opcode) return;
  walk.packet.kind = opcode == pfc_opcode ? PacketKind::pfc : PacketKind::pause;
  walk.packet.transport_at = walk.offset;
}

bool walk_vlan_tag(Walk& walk) {
  Packet& packet = walk.packet;
  packet.headers_cut = !walk.has(4);
  if (packet.headers_cut || !walk.enter_wrapper()) return false;
  const std::uint16_t tag = load_be16(walk.here());
  // Switches on this link queue by the outer tag.
  if (!packet.tagged) packet.pcp_or_sl = tag >> 13;
  packet.tagged = true;
  packet.vlan = tag & 0xfff;
  walk.offset += 4;
  return true;
}

/// Of a header that a switch has put in, with the next EtherType at its end; 0 for any other.
std::uint32_t shim_size(const Walk& walk, std::uint16_t type) {
  if (type == ethertype::vn_tag) return 6;
  if (type == ethertype::e_tag) return 8;
  if (type != ethertype::arista) return 0;
  if (!walk.has(arista::prefix_size)) return arista::prefix_size;
  return arista::seconds_size(walk.here()) != 0 ? arista::size(walk.here()) : 0;
}

Layer walk_non_ip(Walk& walk, std::uint16_t type) {
  Packet& packet = walk.packet;
  if (type == ethertype::mpls || type == ethertype::mpls_multicast) return Layer::mpls;
  if (type == ethertype::roce_v1) walk_roce_v1(walk);
  if (type == ethertype::mac_control) walk_mac_control(walk);
  if (type == ethertype::lldp) packet.kind = PacketKind::lldp;
  if (type == ethertype::lldp || type == ethertype::arp) packet.transport_at = walk.offset;
  if (packet.kind == PacketKind::other) packet.dst_port = type;
  return Layer::done;
}

}  // namespace

Layer walk_ethernet(Walk& walk) {
  constexpr std::uint32_t header_size = 14;
  if (!walk.has(header_size)) return walk.cut_short();
  walk.packet.link_at = walk.offset;
  walk.offset += header_size;
  return walk_ethertype(walk, load_be16(walk.here() - 2));
}

Layer walk_ethertype(Walk& walk, std::uint16_t type) {
  while (type != ethertype::ipv4 && type != ethertype::ipv6) {
    if (ethertype::is_vlan_tag(type)) {
      if (!walk_vlan_tag(walk)) return Layer::done;
    } else if (const std::uint32_t size = shim_size(walk, type)) {
      if (!walk.skip_shim(size)) return Layer::done;
      if (type == ethertype::arista) walk.stamp_at = walk.offset - size;
    } else {
      return walk_non_ip(walk, type);
    }
    type = load_be16(walk.here() - 2);
  }
  return Layer::ip;
}

}  // namespace rdmascope
