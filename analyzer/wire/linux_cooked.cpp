// The headers of `tcpdump -i any`: LINKTYPE_LINUX_SLL and LINKTYPE_LINUX_SLL2.
#include "wire/layers.h"

namespace rdmascope {

Layer walk_linux_cooked(Walk& walk, LinkType version) {
  const bool first_version = version == LinkType::linux_cooked;
  const std::uint32_t header_size = first_version ? 16 : 20;
  if (!walk.has(header_size)) return Layer::done;
  const std::uint16_t type = load_be16(walk.here() + (first_version ? 14 : 0));
  walk.packet.cooked = true;
  walk.offset += header_size;
  // Lengths are counted as if the Ethernet header were still there.
  walk.frame_start = walk.offset - 14;
  return walk_ethertype(walk, type);
}

}  // namespace rdmascope
