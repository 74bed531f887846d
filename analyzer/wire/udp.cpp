// UDP (RFC 768), which carries RoCEv2 and VXLAN (RFC 7348).
#include <algorithm>

#include "wire/layers.h"

namespace rdmascope {

Layer walk_udp(Walk& walk) {
  constexpr std::uint32_t header_size = 8;
  constexpr std::uint16_t vxlan_port = 4789;
  constexpr std::uint16_t linux_vxlan_port = 8472;

  if (!walk.has(header_size)) return Layer::done;
  Packet& packet = walk.packet;
  packet.src_port = load_be16(walk.here());
  packet.dst_port = load_be16(walk.here() + 2);
  const std::uint32_t udp_end = walk.offset + load_be16(walk.here() + 4);
  walk.offset += header_size;

  const auto& ports = walk.options.roce_ports;
  if (packet.dst_port != roce_port &&
      std::find(ports.begin(), ports.end(), packet.dst_port) == ports.end()) {
    if (packet.dst_port == vxlan_port || packet.dst_port == linux_vxlan_port) {
      return walk_vxlan(walk);
    }
    if (udp_end != walk.end || !looks_like_roce(walk)) return Layer::done;
    packet.recognised_by_content = true;
  }
  packet.carrier = Carrier::roce_v2;
  if (udp_end != walk.end) packet.defect = Defect::lengths_disagree;
  walk_bth(walk);
  return Layer::done;
}

Layer walk_vxlan(Walk& walk) {
  constexpr std::uint32_t header_size = 8;
  if (!walk.has(header_size) || (*walk.here() & 0x08) == 0) return Layer::done;
  walk.packet.vni = load_be32(walk.here() + 4) >> 8;
  return walk.enter_tunnel(header_size, Layer::ethernet);
}

}  // namespace rdmascope
