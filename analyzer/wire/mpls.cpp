// A stack of MPLS labels (RFC 3032), over IP or an Ethernet pseudowire (RFC 4448). Nothing in the
// packet says which, so the payload is told by its looks.
#include "wire/ethertype.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

constexpr std::uint32_t mpls_word = 4;

/// A MAC address may start with a 4 or a 6 too, but hardly has the packet's length after it.
bool looks_like_ip(const Walk& walk) {
  const std::uint8_t* header = walk.here();
  const bool ipv4 = header[0] >= 0x45 && header[0] <= 0x4f;
  if (!ipv4 && header[0] >> 4 != 6) return false;
  const std::uint32_t length = ipv4 ? load_be16(header + 2) : load_be16(header + 4) + 40U;
  // Padding, an FCS or a tap's trailer may follow.
  constexpr std::uint32_t longest_trailer = 32;
  const std::uint32_t end = walk.offset + length;
  const std::uint32_t frame_end = walk.frame_start + walk.packet.wire_length;
  return end <= frame_end && frame_end - end <= longest_trailer;
}

bool looks_like_ethernet(const Walk& walk, std::uint32_t at) {
  if (!walk.has(at + 14)) return false;
  const std::uint16_t type = load_be16(walk.here() + at + 12);
  return type == ethertype::ipv4 || type == ethertype::ipv6 || type == ethertype::arp ||
         type == ethertype::roce_v1 || type == ethertype::mac_control || type == ethertype::lldp ||
         type == ethertype::mpls || type == ethertype::vn_tag || type == ethertype::e_tag ||
         type == ethertype::arista || ethertype::is_vlan_tag(type);
}

}  // namespace

Layer walk_mpls(Walk& walk) {
  for (bool bottom = false; !bottom; bottom = (walk.here()[-2] & 1) != 0) {
    if (!walk.skip_shim(mpls_word)) return Layer::done;
  }
  if (!walk.has(6)) return walk.cut_short();
  if (looks_like_ip(walk)) return Layer::ip;
  const bool bare = looks_like_ethernet(walk, 0);
  const int first_digit = *walk.here() >> 4;
  const bool has_control_word = !bare && first_digit == 0 && looks_like_ethernet(walk, mpls_word);
  if (bare || has_control_word) {
    walk.offset += has_control_word ? mpls_word : 0;
    walk.start_frame();
    return Layer::ethernet;
  }
  // A mirror may have cut the packet without saying so.
  if (*walk.here() == 0x45 || first_digit == 6) return Layer::ip;
  walk.packet.dst_port = ethertype::mpls;
  return Layer::done;
}

}  // namespace rdmascope
