// The walk from a frame's first byte to its innermost header. Each step fills in the packet and
// names the next step, so nesting needs no recursion.
#pragma once

#include <cstdint>
#include <optional>

#include "wire/decode.h"
#include "wire/packet.h"

namespace rdmascope {

enum class Layer : std::uint8_t { done, ethernet, ip, gre, udp, mpls };

struct Walk {
  Packet& packet;
  const DecodeOptions& options;
  std::uint32_t offset = 0;
  /// Where the IP payload ends by its own header, which may be past the captured bytes.
  std::uint32_t end = 0;
  /// Where the innermost frame would start if its headers had no wrapping between them.
  std::uint32_t frame_start = 0;
  int wrappers = 0;
  /// The outermost DSCP that is not 0, and any CE mark, of the tunnels so far.
  std::uint8_t outer_class = 0;
  /// The innermost timestamp header; 0 for none.
  std::uint32_t stamp_at = 0;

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
  /// Ends the walk in a header that the capture lacks the rest of.
  Layer cut_short() {
    packet.headers_cut = true;
    return Layer::done;
  }
  /// Steps over a tag or label that is no part of the packet's own length. False if the walk ends.
  bool skip_shim(std::uint32_t size);
  /// Steps over a tunnel's header and forgets what the outer IP header said, but for its class.
  Layer enter_tunnel(std::uint32_t header_size, Layer inner);
  /// The same for a copy on its way to a collector, whose class says nothing of the original.
  Layer enter_mirror(std::uint32_t header_size, Layer inner);
  /// Forgets the outer link: a frame of its own starts here.
  void start_frame();
};

/// decode() without its short cuts. Returns Walk::stamp_at.
std::uint32_t decode_layers(const Frame& frame, const DecodeOptions& options,
                            Packet& result) noexcept;

Layer walk_ethernet(Walk& walk);
Layer walk_ethertype(Walk& walk, std::uint16_t type);
Layer walk_ip(Walk& walk);
Layer walk_udp(Walk& walk);
Layer walk_gre(Walk& walk);
Layer walk_mpls(Walk& walk);
/// `walk.offset` is past the UDP header. Empty if the port is no tunnel's.
std::optional<Layer> walk_udp_tunnel(Walk& walk);
/// Enters a tunnel that names its payload by EtherType, if we know that payload.
Layer enter_by_ethertype(Walk& walk, std::uint32_t header_size, std::uint16_t type);
Layer walk_erf(Walk& walk);
Layer walk_linux_cooked(Walk& walk, LinkType version);
void walk_lrh(Walk& walk);
void walk_roce_v1(Walk& walk);
/// `walk.offset` is at the BTH, and `walk.end` just past the ICRC.
void walk_bth(Walk& walk);
// Each of these is called past the UDP header, and leaves the packet alone unless it is its own.
// `sent_end` is where the packet ended when it was sent, which the UDP length still tells.
bool walk_trimmed_roce(Walk& walk, std::uint32_t sent_end);
bool walk_mrc(Walk& walk, std::uint32_t sent_end);
/// Also past an IP header of protocol 253.
bool walk_uet(Walk& walk, std::uint32_t sent_end);
bool walk_sflow(Walk& walk);
/// Whether a UDP payload on some other port is RoCE.
bool looks_like_roce(const Walk& walk);

}  // namespace rdmascope
