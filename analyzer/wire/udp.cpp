// UDP (RFC 768), which carries RoCEv2, the newer transports, tunnels and sFlow.
#include <algorithm>

#include "wire/layers.h"
#include "wire/multipath/mrc.h"

namespace rdmascope {

Layer walk_udp(Walk& walk) {
  constexpr std::uint32_t header_size = 8;
  if (!walk.has(header_size)) return walk.cut_short();
  Packet& packet = walk.packet;
  packet.src_port = load_be16(walk.here());
  packet.dst_port = load_be16(walk.here() + 2);
  const std::uint32_t udp_end = walk.offset + load_be16(walk.here() + 4);
  walk.offset += header_size;

  const auto& ports = walk.options.roce_ports;
  if (packet.dst_port != roce_port &&
      std::find(ports.begin(), ports.end(), packet.dst_port) == ports.end()) {
    if (const std::optional<Layer> inner = walk_udp_tunnel(walk)) return *inner;
    if (packet.dst_port == mrc::other_port && walk_mrc(walk, udp_end)) return Layer::done;
    if (walk_uet(walk, udp_end) || walk_sflow(walk)) return Layer::done;
    if (udp_end != walk.end || !looks_like_roce(walk)) return Layer::done;
    packet.recognised_by_content = true;
  } else if (walk.has(1) && mrc::is_opcode(*walk.here()) && walk_mrc(walk, udp_end)) {
    return Layer::done;
  }
  packet.carrier = Carrier::roce_v2;
  if (udp_end > walk.end && walk_trimmed_roce(walk, udp_end)) return Layer::done;
  if (udp_end != walk.end) packet.defect = Defect::lengths_disagree;
  walk_bth(walk);
  return Layer::done;
}

}  // namespace rdmascope
