#include "wire/decode.h"

#include <algorithm>

#include "base/prefetch.h"
#include "wire/layers.h"
#include "wire/plain_roce.h"
#include "wire/plain_tcp.h"

namespace rdmascope {
namespace {

Layer walk_link(Walk& walk, LinkType type) {
  switch (type) {
    case LinkType::ethernet:
      return walk_ethernet(walk);
    case LinkType::raw_ip:
    case LinkType::ipv4:
    case LinkType::ipv6:
      return Layer::ip;
    case LinkType::linux_cooked:
    case LinkType::linux_cooked2:
      return walk_linux_cooked(walk, type);
    case LinkType::erf:
      return walk_erf(walk);
    case LinkType::infiniband:
      walk_lrh(walk);
      return Layer::done;
    case LinkType::ip_over_infiniband:
      walk.packet.kind = PacketKind::ip_over_infiniband;
      return Layer::done;
  }
  walk.packet.kind = PacketKind::unknown_link;
  return Layer::done;
}

/// Switches queue and mark a tunnel's packet by its outer header, and the tunnel's end copies a
/// mark inwards (RFC 6040). An outer DSCP of 0 is what a tunnel has when nobody set one.
std::uint8_t class_under(std::uint8_t outer, std::uint8_t inner) {
  constexpr std::uint8_t ecn_bits = 3;
  const int dscp = (outer > ecn_bits ? outer : inner) & ~ecn_bits;
  return dscp | ((outer & ecn_bits) == ecn_bits ? ecn_bits : inner & ecn_bits);
}

}  // namespace

bool Walk::skip_shim(std::uint32_t size) {
  packet.headers_cut = !has(size);
  if (packet.headers_cut || !enter_wrapper()) return false;
  offset += size;
  frame_start += size;
  packet.wire_length -= std::min(packet.wire_length, size);
  return true;
}

void Walk::start_frame() {
  packet.wire_length -= std::min(packet.wire_length, offset - frame_start);
  frame_start = offset;
  packet.link_at = Packet::absent;
  packet.vlan = packet.pcp_or_sl = 0;
  packet.tagged = false;
}

Layer Walk::enter_tunnel(std::uint32_t header_size, Layer inner) {
  if (!has(header_size)) return cut_short();
  if (!enter_wrapper()) return Layer::done;
  offset += header_size;
  frame_start += offset - packet.network_at;
  packet.wire_length = end > offset ? end - frame_start : 0;
  outer_class = class_under(outer_class, packet.traffic_class);
  packet.kind = PacketKind::other;
  packet.src = packet.dst = Address{};
  packet.network_at = packet.transport_at = Packet::absent;
  packet.ip_id = packet.src_port = packet.dst_port = 0;
  packet.traffic_class = packet.ip_protocol = 0;
  if (inner == Layer::ethernet) start_frame();
  return inner;
}

Layer Walk::enter_mirror(std::uint32_t header_size, Layer inner) {
  packet.mirrored = true;
  if (enter_tunnel(header_size, inner) == Layer::done) return Layer::done;
  outer_class = 0;
  start_frame();
  return inner;
}

[[gnu::flatten, gnu::noinline]] std::uint32_t decode_layers(const Frame& frame,
                                                            const DecodeOptions& options,
                                                            Packet& result) noexcept {
  // A local can live in registers, and cannot alias the frame's bytes.
  Packet packet{.data = frame.data,
                .time = frame.time,
                .frame = frame.number,
                .captured_length = frame.captured_length,
                .wire_length = frame.wire_length,
                .interface = frame.interface};
  Walk walk{packet, options};
  Layer next = walk_link(walk, frame.link_type);
  while (next != Layer::done) {
    if (next == Layer::ip) next = walk_ip(walk);
    if (next == Layer::udp) next = walk_udp(walk);
    if (next == Layer::gre) next = walk_gre(walk);
    if (next == Layer::mpls) next = walk_mpls(walk);
    if (next == Layer::ethernet) next = walk_ethernet(walk);
  }
  if (walk.outer_class != 0 && packet.network_at != Packet::absent)
    packet.traffic_class = class_under(walk.outer_class, packet.traffic_class);
  result = packet;
  return walk.stamp_at;
}

void decode(const Frame& frame, const DecodeOptions& options, Packet& result) noexcept {
  if (!decode_plain_roce(frame, options.check_crcs, result) && !decode_plain_tcp(frame, result))
    decode_layers(frame, options, result);
}

[[gnu::flatten]] void decode(std::span<const Frame> frames, const DecodeOptions& options,
                             Packet* results) noexcept {
  constexpr std::size_t lead = 20;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (i + lead < frames.size()) {
      prefetch<2 * cache_line>(frames[i + lead].data);
      prefetch_to_write<sizeof(Packet)>(&results[i + lead]);
    }
    decode(frames[i], options, results[i]);
  }
}

}  // namespace rdmascope
