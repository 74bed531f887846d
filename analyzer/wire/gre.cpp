// GRE (RFC 2890), and the mirror formats inside it: ERSPAN I to III and Mellanox's type 0x8949.
#include <bit>

#include "wire/ethertype.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

Layer walk_erspan3(Walk& walk, std::uint32_t gre_size) {
  constexpr std::uint32_t header_size = 12;
  constexpr int ip_frame = 2;
  if (!walk.has(gre_size + header_size)) return walk.cut_short();
  const std::uint16_t flags = load_be16(walk.here() + gre_size + 10);
  const std::uint32_t platform_header = (flags & 1) != 0 ? 8 : 0;
  return walk.enter_mirror(gre_size + header_size + platform_header,
                           (flags >> 10 & 0x1f) == ip_frame ? Layer::ip : Layer::ethernet);
}

}  // namespace

Layer walk_gre(Walk& walk) {
  constexpr unsigned optional_words = 0xb000;  // checksum, key, sequence
  constexpr unsigned keyed = 0x2000;
  constexpr unsigned sequenced = 0x1000;
  constexpr unsigned version = 0x0007;

  if (!walk.has(4)) return walk.cut_short();
  const unsigned flags = load_be16(walk.here());
  if ((flags & version) != 0) return Layer::done;
  const std::uint32_t size = 4 + 4 * std::popcount(flags & optional_words);
  const std::uint16_t type = load_be16(walk.here() + 2);
  // NVGRE (RFC 7637) has its tenant at the top of the key.
  if (flags == keyed && type == ethertype::ethernet && walk.has(size))
    walk.packet.vni = load_be32(walk.here() + 4) >> 8;
  switch (type) {
    case 0x8949:
      return walk.enter_mirror(size, Layer::ethernet);
    case 0x88be:
      // Type II has a sequence number and a header; type I has neither.
      return walk.enter_mirror(size + ((flags & sequenced) != 0 ? 8 : 0), Layer::ethernet);
    case 0x22eb:
      return walk_erspan3(walk, size);
    default:
      return enter_by_ethertype(walk, size, type);
  }
}

}  // namespace rdmascope
