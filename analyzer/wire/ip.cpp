// IPv4 with options (RFC 791), IPv6 with extension headers (RFC 8200), and the start of TCP.
#include <netinet/in.h>

#include "wire/layers.h"

namespace rdmascope {
namespace {

/// As SRv6 carries it (RFC 8986).
constexpr std::uint8_t ethernet_protocol = 143;

/// Segmentation offload leaves the length 0 in a packet larger than the field can hold.
std::uint32_t offloaded_end(const Walk& walk) {
  return walk.frame_start + std::min(walk.packet.wire_length, 1U << 24);
}

/// Both steps return whether the payload is whole and starts at `walk.offset`.
bool walk_ipv4(Walk& walk) {
  Packet& packet = walk.packet;
  const std::uint8_t* header = walk.here();
  const std::uint32_t header_size = (header[0] & 0xf) * 4U;
  if (header_size < 20) return false;
  const std::uint16_t total_length = load_be16(header + 2);
  packet.kind = PacketKind::ip;
  packet.network_at = walk.offset;
  packet.traffic_class = header[1];
  packet.ip_id = load_be16(header + 4);
  packet.ttl = header[8];
  packet.ip_protocol = header[9];
  packet.src = Address::ipv4(load_be32(header + 12));
  packet.dst = Address::ipv4(load_be32(header + 16));
  walk.end = total_length != 0 ? walk.offset + total_length : offloaded_end(walk);
  walk.offset += header_size;
  const std::uint16_t fragment = load_be16(header + 6);
  // The first fragment of a mirrored packet still shows its headers.
  packet.fragment = (fragment & (header[9] == IPPROTO_GRE ? 0x1fff : 0x3fff)) != 0;
  return !packet.fragment;
}

bool walk_ipv6(Walk& walk) {
  constexpr std::uint32_t header_size = 40;
  Packet& packet = walk.packet;
  packet.headers_cut = !walk.has(header_size);
  if (packet.headers_cut) return false;
  const std::uint8_t* header = walk.here();
  const std::uint16_t payload_length = load_be16(header + 4);
  packet.kind = PacketKind::ip;
  packet.network_at = walk.offset;
  packet.traffic_class = load_be16(header) >> 4 & 0xff;
  packet.ip_protocol = header[6];
  packet.ttl = header[7];
  packet.src = Address::gid(header + 8);
  packet.dst = Address::gid(header + 24);
  walk.offset += header_size;
  walk.end = payload_length != 0 ? walk.offset + payload_length : offloaded_end(walk);

  while (true) {
    const std::uint8_t type = packet.ip_protocol;
    if (type != IPPROTO_HOPOPTS && type != IPPROTO_ROUTING && type != IPPROTO_DSTOPTS &&
        type != IPPROTO_AH && type != IPPROTO_FRAGMENT) {
      return true;
    }
    packet.headers_cut = !walk.has(8);
    if (packet.headers_cut || !walk.enter_wrapper()) return false;
    const std::uint8_t* extension = walk.here();
    packet.ip_protocol = extension[0];
    const unsigned hiding_bits = packet.ip_protocol == IPPROTO_GRE ? 0xfff8 : 0xfff9;
    packet.fragment = type == IPPROTO_FRAGMENT && (load_be16(extension + 2) & hiding_bits) != 0;
    if (packet.fragment) return false;
    walk.offset += type == IPPROTO_FRAGMENT ? 8
                   : type == IPPROTO_AH     ? (extension[1] + 2) * 4
                                            : (extension[1] + 1) * 8;
  }
}

void walk_tcp(Walk& walk) {
  if (!walk.has(20)) return;
  const std::uint32_t header_size = (walk.here()[12] >> 4) * 4U;
  if (header_size < 20 || walk.offset + header_size > walk.end) return;
  Packet& packet = walk.packet;
  packet.kind = PacketKind::tcp;
  packet.src_port = load_be16(walk.here());
  packet.dst_port = load_be16(walk.here() + 2);
  packet.payload_at = walk.offset + header_size;
  packet.payload_length = walk.end - packet.payload_at;
  packet.cut = walk.end > packet.captured_length;
}

}  // namespace

Layer walk_ip(Walk& walk) {
  if (!walk.has(20)) return walk.cut_short();
  const int version = *walk.here() >> 4;
  const bool readable = version == 4 ? walk_ipv4(walk) : version == 6 && walk_ipv6(walk);
  if (!readable || walk.end < walk.offset) return Layer::done;
  if (!walk.has(0)) return walk.cut_short();
  Packet& packet = walk.packet;
  packet.wire_length = walk.end - walk.frame_start;
  packet.transport_at = walk.offset;
  switch (packet.ip_protocol) {
    case IPPROTO_UDP:
      return Layer::udp;
    case IPPROTO_GRE:
      return Layer::gre;
    case IPPROTO_IPIP:
    case IPPROTO_IPV6:
      return walk.enter_tunnel(0, Layer::ip);
    case IPPROTO_MPLS:
      return walk.enter_tunnel(0, Layer::mpls);
    case ethernet_protocol:
      return walk.enter_tunnel(0, Layer::ethernet);
    case IPPROTO_TCP:
      walk_tcp(walk);
      return Layer::done;
    default:
      walk_uet(walk, walk.end);
      return Layer::done;
  }
}

}  // namespace rdmascope
