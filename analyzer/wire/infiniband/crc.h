// The invariant and variant CRCs (IBTA volume 1, 7.8; annex A17 for RoCEv2).
#pragma once

#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "wire/packet.h"

namespace rdmascope {

inline constexpr std::uint32_t icrc_size = 4;
inline constexpr std::uint32_t vcrc_size = 2;

/// Where the ICRC of a packet with a BTH lies, by its own lengths.
std::uint32_t icrc_offset(const Packet& packet);
/// The ICRC due to a packet whose bytes are captured up to `icrc_at`. It uses `data`, `carrier`
/// and the link, network and transport offsets.
std::uint32_t compute_icrc(const Packet& packet, std::uint32_t icrc_at);
/// Checks a whole RoCEv2 packet over IPv4 without options. At least 48 bytes must be readable,
/// whatever `ip_length` is.
bool has_good_plain_ipv4_icrc(const std::uint8_t* ip, std::uint32_t ip_length);
/// Over everything from the LRH through the ICRC; a flow-control packet's LPCRC is the same sum.
std::uint16_t compute_vcrc(Bytes bytes);

/// The UDP source port with which a whole RoCEv2 packet's bad ICRC would be right. Random damage
/// has one in 65,536 cases, so finding it shows that the port was rewritten. Takes about 0.1 ms.
std::optional<std::uint16_t> port_that_repairs_icrc(const Packet& packet);

}  // namespace rdmascope
