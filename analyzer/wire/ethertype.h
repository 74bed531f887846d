#pragma once

#include <cstdint>

namespace rdmascope::ethertype {

inline constexpr std::uint16_t ipv4 = 0x0800;
inline constexpr std::uint16_t arp = 0x0806;
inline constexpr std::uint16_t ipv6 = 0x86dd;
/// Transparent Ethernet bridging: a whole frame inside a tunnel.
inline constexpr std::uint16_t ethernet = 0x6558;
inline constexpr std::uint16_t mac_control = 0x8808;
inline constexpr std::uint16_t mpls = 0x8847;
inline constexpr std::uint16_t mpls_multicast = 0x8848;
inline constexpr std::uint16_t lldp = 0x88cc;
inline constexpr std::uint16_t roce_v1 = 0x8915;
inline constexpr std::uint16_t vn_tag = 0x8926;
inline constexpr std::uint16_t e_tag = 0x893f;
inline constexpr std::uint16_t arista = 0xd28b;

constexpr bool is_vlan_tag(std::uint16_t type) {
  return type == 0x8100 || type == 0x88a8 || type == 0x9100;
}

}  // namespace rdmascope::ethertype
