// Arista's timestamp header, which follows its EtherType.
//   subtype 2, time scale 1, format and chip 1, seconds 4 or 2, nanoseconds 4, the real EtherType 2
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace rdmascope::arista {

inline constexpr std::uint32_t prefix_size = 4;

/// By the prefix; 0 for a header that is no timestamp.
inline std::uint32_t seconds_size(const std::uint8_t* header) {
  if (load_be16(header) != 1) return 0;
  const int format = header[3] >> 4;
  return format == 1 ? 4 : format == 2 ? 2 : 0;
}
inline std::uint32_t size(const std::uint8_t* header) {
  return prefix_size + seconds_size(header) + 6;
}
inline std::uint32_t seconds(const std::uint8_t* header) {
  const std::uint8_t* at = header + prefix_size;
  return seconds_size(header) == 4 ? load_be32(at) : load_be16(at);
}
inline std::uint32_t nanoseconds(const std::uint8_t* header) {
  return load_be32(header + prefix_size + seconds_size(header));
}

}  // namespace rdmascope::arista
