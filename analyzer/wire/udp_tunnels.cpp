// VXLAN (RFC 7348) and its Generic Protocol Extension, Geneve (RFC 8926), GRE and MPLS over UDP
// (RFC 8086, 7510), and TZSP, in which small routers send their mirrored frames.
#include "wire/ethertype.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

/// Of VXLAN, and of Geneve without its options.
constexpr std::uint32_t overlay_header_size = 8;

Layer enter_overlay(Walk& walk, std::uint32_t header_size, std::uint16_t type) {
  const std::uint32_t vni = load_be32(walk.here() + 4) >> 8;
  const Layer inner = enter_by_ethertype(walk, header_size, type);
  if (inner != Layer::done) walk.packet.vni = vni;
  return inner;
}

Layer walk_vxlan(Walk& walk, bool extended) {
  constexpr std::uint8_t has_vni = 0x08;
  constexpr std::uint8_t has_protocol = 0x04;
  constexpr std::uint16_t protocols[] = {0, ethertype::ipv4, ethertype::ipv6, ethertype::ethernet,
                                         0, ethertype::mpls};
  if (!walk.has(overlay_header_size)) return walk.cut_short();
  const std::uint8_t* header = walk.here();
  if (extended && (header[0] & has_protocol) != 0) {
    if (header[3] >= std::size(protocols)) return Layer::done;
    return enter_overlay(walk, overlay_header_size, protocols[header[3]]);
  }
  if ((header[0] & has_vni) == 0) return Layer::done;
  return enter_overlay(walk, overlay_header_size, ethertype::ethernet);
}

Layer walk_geneve(Walk& walk) {
  if (!walk.has(overlay_header_size)) return walk.cut_short();
  const std::uint8_t* header = walk.here();
  if (header[0] >> 6 != 0) return Layer::done;
  return enter_overlay(walk, overlay_header_size + 4 * (header[0] & 0x3f), load_be16(header + 2));
}

/// Version 1, type 1, encapsulation 2, and tags up to an end tag.
Layer walk_tzsp(Walk& walk) {
  enum : std::uint8_t { padding_tag, end_tag };
  constexpr std::uint8_t received_or_to_send = 1;
  constexpr std::uint16_t ethernet = 1;
  if (!walk.has(4)) return walk.cut_short();
  const std::uint8_t* header = walk.here();
  if (header[0] != 1 || header[1] > received_or_to_send || load_be16(header + 2) != ethernet)
    return Layer::done;
  for (std::uint32_t at = 4; walk.has(at + 2) && at < 0x800;) {
    if (header[at] == end_tag) return walk.enter_mirror(at + 1, Layer::ethernet);
    at += header[at] == padding_tag ? 1 : 2 + header[at + 1];
  }
  return Layer::done;
}

}  // namespace

Layer enter_by_ethertype(Walk& walk, std::uint32_t header_size, std::uint16_t type) {
  if (type == ethertype::ethernet) return walk.enter_tunnel(header_size, Layer::ethernet);
  if (type == ethertype::ipv4 || type == ethertype::ipv6)
    return walk.enter_tunnel(header_size, Layer::ip);
  if (type == ethertype::mpls || type == ethertype::mpls_multicast)
    return walk.enter_tunnel(header_size, Layer::mpls);
  return Layer::done;
}

std::optional<Layer> walk_udp_tunnel(Walk& walk) {
  enum : std::uint16_t {
    gre = 4754,
    vxlan = 4789,
    vxlan_gpe = 4790,
    geneve = 6081,
    mpls = 6635,
    linux_vxlan = 8472,
    tzsp = 37008,
  };
  switch (walk.packet.dst_port) {
    case gre:
      return Layer::gre;
    case vxlan:
    case linux_vxlan:
    case vxlan_gpe:
      return walk_vxlan(walk, walk.packet.dst_port == vxlan_gpe);
    case geneve:
      return walk_geneve(walk);
    case mpls:
      return walk.enter_tunnel(0, Layer::mpls);
    case tzsp:
      return walk_tzsp(walk);
    default:
      return std::nullopt;
  }
}

}  // namespace rdmascope
