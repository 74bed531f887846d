// Endace's Extensible Record Format, as a file of its own or inside pcap records.
//   time 8 (little-endian, 32.32 fixed point), type 1, flags 1, record length 2, losses 2,
//   wire length 2; extension headers of 8 bytes while a top bit says so; the frame
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/time.h"

namespace rdmascope::erf_record {

inline constexpr std::size_t header_size = 16;
inline constexpr std::uint8_t type_infiniband = 21;
inline constexpr std::uint8_t flag_varying_length = 0x04;

inline std::uint8_t type(const std::uint8_t* record) { return record[8] & 0x7f; }
inline std::uint16_t length(const std::uint8_t* record) { return load_be16(record + 10); }
inline std::uint16_t wire_length(const std::uint8_t* record) { return load_be16(record + 14); }

inline Nanos time(const std::uint8_t* record) {
  const Nanos fraction = load_le<std::uint32_t>(record);
  return load_le<std::uint32_t>(record + 4) * second + ((fraction * second + (1U << 31)) >> 32);
}

inline bool is_ethernet(const std::uint8_t* record) {
  const std::uint8_t kind = type(record);
  return kind == 2 || kind == 11 || kind == 16 || kind == 20;
}

/// Where the frame starts, which may be past the end of a damaged `record`.
inline std::size_t frame_offset(Bytes record) {
  std::size_t offset = header_size;
  if (record.size() < header_size) return offset;
  for (bool more = record[8] >= 0x80; more; offset += 8) {
    more = offset < record.size() && record[offset] >= 0x80;
  }
  return offset + (is_ethernet(record.data()) ? 2 : 0);
}

}  // namespace rdmascope::erf_record
