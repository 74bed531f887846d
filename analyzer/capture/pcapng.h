// The numbers of the pcapng format (draft-ietf-opsawg-pcapng).
//   block:  type 4, total length 4, body padded to four bytes, total length 4
//   option: code 2, length 2, value padded to four bytes
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "capture/record_parser.h"

namespace rdmascope::pcapng {

enum class Block : std::uint32_t {
  interface = 1,
  obsolete_packet = 2,
  simple_packet = 3,
  name_resolution = 4,
  statistics = 5,
  enhanced_packet = 6,
  journal_entry = 9,
  sysdig_event = 0x204,
  sysdig_event2 = 0x216,
  sysdig_event2_large = 0x221,
  custom = 0xbad,
  custom_uncopied = 0x40000bad,
  section = 0x0a0d0d0a,
};

inline constexpr std::uint32_t byte_order_magic = 0x1a2b3c4d;
/// The type and the two lengths.
inline constexpr std::size_t block_overhead = 12;

inline constexpr std::uint16_t opt_end = 0;
inline constexpr std::uint16_t opt_comment = 1;
inline constexpr std::uint16_t shb_userappl = 4;
inline constexpr std::uint16_t if_name = 2;
inline constexpr std::uint16_t if_speed = 8;
inline constexpr std::uint16_t if_tsresol = 9;
inline constexpr std::uint16_t if_tsoffset = 14;
inline constexpr std::uint16_t epb_dropcount = 4;
inline constexpr std::uint16_t epb_packetid = 5;
inline constexpr std::uint16_t nrb_ipv4 = 1;
inline constexpr std::uint16_t nrb_ipv6 = 2;
inline constexpr std::uint16_t isb_ifdrop = 5;
inline constexpr std::uint16_t isb_osdrop = 7;

constexpr std::size_t padded(std::size_t length) { return (length + 3) & ~std::size_t{3}; }

/// A broken option ends the list and costs nothing else, as the block's own length is sound.
template <typename Visit>
void for_each_option(Bytes options, bool swapped, const Visit& visit) {
  while (options.size() >= 4) {
    const auto code = load_ordered<std::uint16_t>(options.data(), swapped);
    const std::size_t length = load_ordered<std::uint16_t>(options.data() + 2, swapped);
    if (code == opt_end || padded(length) > options.size() - 4) return;
    visit(code, options.subspan(4, length));
    options = options.subspan(4 + padded(length));
  }
}

/// As many whole characters of UTF-8 text as an option can hold.
inline Bytes option_text(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), UINT16_MAX);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return {reinterpret_cast<const std::uint8_t*>(text.data()), length};
}

}  // namespace rdmascope::pcapng
