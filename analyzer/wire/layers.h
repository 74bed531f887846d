// The walk from a frame's first byte to its innermost header. Each step fills in the packet and
// names the next step, so nesting needs no recursion.
#pragma once

#include <cstdint>

#include "wire/decode.h"
#include "wire/packet.h"

namespace rdmascope {

enum class Layer : std::uint8_t { done, ethernet, ip, gre, udp };

struct Walk {
  Packet& packet;
  const DecodeOptions& options;
  std::uint32_t offset = 0;
  /// Where the IP payload ends by its own header, which may be past the captured bytes.
  std::uint32_t end = 0;
  /// Where the innermost frame starts.
  std::uint32_t frame_start = 0;
  int wrappers = 0;

  const std::uint8_t* here() const { return packet.data + offset; }
  /// Offsets are stored in 16 bits, with room for the transport headers that follow.
  bool has(std::uint32_t bytes) const {
    return offset + bytes <= packet.captured_length && offset < 0xf000;
  }
  /// Counts a tag or tunnel; false once there are too many.
  bool enter_wrapper() {
    packet.too_deep = ++wrappers > most_wrappers;
    return !packet.too_deep;
  }
  /// Steps over a tunnel's header and forgets what the outer headers said.
  Layer enter_tunnel(std::uint32_t header_size, Layer inner);
};

/// decode() without its short cuts.
void decode_layers(const Frame& frame, const DecodeOptions& options, Packet& result) noexcept;

Layer walk_ethernet(Walk& walk);
Layer walk_ethertype(Walk& walk, std::uint16_t type);
Layer walk_ip(Walk& walk);
Layer walk_udp(Walk& walk);
Layer walk_gre(Walk& walk);
Layer walk_vxlan(Walk& walk);
Layer walk_erf(Walk& walk);
Layer walk_linux_cooked(Walk& walk, LinkType version);
void walk_lrh(Walk& walk);
void walk_roce_v1(Walk& walk);
/// `walk.offset` is at the BTH, and `walk.end` just past the ICRC.
void walk_bth(Walk& walk);
/// Whether a UDP payload on some other port is RoCE.
bool looks_like_roce(const Walk& walk);

}  // namespace rdmascope
