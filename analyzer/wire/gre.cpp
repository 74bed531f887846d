// GRE (RFC 2890), and the mirror formats inside it: ERSPAN I to III and Mellanox's type 0x8949.
#include <bit>

#include "wire/layers.h"

namespace rdmascope {
namespace {

Layer walk_erspan3(Walk& walk, std::uint32_t gre_size) {
  constexpr std::uint32_t header_size = 12;
  constexpr int ip_frame = 2;
  if (!walk.has(gre_size + header_size)) return Layer::done;
  const std::uint16_t flags = load_be16(walk.here() + gre_size + 10);
  const std::uint32_t platform_header = (flags & 1) != 0 ? 8 : 0;
  return walk.enter_tunnel(gre_size + header_size + platform_header,
                           (flags >> 10 & 0x1f) == ip_frame ? Layer::ip : Layer::ethernet);
}

}  // namespace

Layer walk_gre(Walk& walk) {
  constexpr unsigned optional_words = 0xb000;  // checksum, key, sequence
  constexpr unsigned sequenced = 0x1000;
  constexpr unsigned version = 0x0007;

  if (!walk.has(4)) return Layer::done;
  const unsigned flags = load_be16(walk.here());
  if ((flags & version) != 0) return Layer::done;
  const std::uint32_t size = 4 + 4 * std::popcount(flags & optional_words);
  switch (load_be16(walk.here() + 2)) {
    case 0x0800:
    case 0x86dd:
      return walk.enter_tunnel(size, Layer::ip);
    case 0x6558:
      return walk.enter_tunnel(size, Layer::ethernet);
    case 0x8949:
      walk.packet.mirrored = true;
      return walk.enter_tunnel(size, Layer::ethernet);
    case 0x88be:
      // Type II has a sequence number and a header; type I has neither.
      walk.packet.mirrored = true;
      return walk.enter_tunnel(size + ((flags & sequenced) != 0 ? 8 : 0), Layer::ethernet);
    case 0x22eb:
      walk.packet.mirrored = true;
      return walk_erspan3(walk, size);
    default:
      return Layer::done;
  }
}

}  // namespace rdmascope
