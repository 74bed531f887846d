#include "wire/decode.h"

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

}  // namespace

Layer Walk::enter_tunnel(std::uint32_t header_size, Layer inner) {
  if (!has(header_size) || !enter_wrapper()) return Layer::done;
  offset += header_size;
  frame_start = offset;
  packet.wire_length = end > offset ? end - offset : 0;
  packet.kind = PacketKind::other;
  packet.src = packet.dst = Address{};
  packet.link_at = packet.network_at = packet.transport_at = Packet::absent;
  packet.vlan = packet.ip_id = packet.src_port = packet.dst_port = 0;
  packet.pcp_or_sl = packet.traffic_class = packet.ip_protocol = 0;
  packet.tagged = false;
  return inner;
}

[[gnu::flatten, gnu::noinline]] void decode_layers(const Frame& frame, const DecodeOptions& options,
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
    if (next == Layer::ethernet) next = walk_ethernet(walk);
  }
  result = packet;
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
