// Endace's Extensible Record Format, in which ibdump wraps InfiniBand packets.
#include <algorithm>

#include "capture/erf.h"
#include "wire/layers.h"

namespace rdmascope {

Layer walk_erf(Walk& walk) {
  constexpr std::uint32_t header_size = 16;
  constexpr std::uint32_t extension_size = 8;
  enum : std::uint8_t { infiniband = 21, infiniband_link = 25, metadata = 27, padding = 48 };

  if (!walk.has(header_size)) return Layer::done;
  Packet& packet = walk.packet;
  const std::uint8_t type = walk.here()[8] & 0x7f;
  const bool ethernet = erf_record::is_ethernet(walk.here());
  bool extended = (walk.here()[8] & 0x80) != 0;
  packet.wire_length = load_be16(walk.here() + 14);
  walk.offset += header_size;
  for (; extended; walk.offset += extension_size) {
    if (!walk.has(extension_size)) return Layer::done;
    extended = (*walk.here() & 0x80) != 0;
  }
  if (ethernet) walk.offset += 2;
  walk.frame_start = walk.offset;
  // A record may be padded past the packet's end.
  packet.captured_length = std::min(packet.captured_length, walk.offset + packet.wire_length);

  if (ethernet) return Layer::ethernet;
  if (type == infiniband) walk_lrh(walk);
  if (type == infiniband_link) {
    packet.kind = PacketKind::link_control;
    packet.carrier = Carrier::infiniband;
    packet.transport_at = walk.offset;
  }
  const bool holds_no_packet = type == metadata || type == padding;
  if (type != infiniband && type != infiniband_link && !holds_no_packet)
    packet.kind = PacketKind::unknown_link;
  return Layer::done;
}

}  // namespace rdmascope
