#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace rdmascope {

using Bytes = std::span<const std::uint8_t>;

static_assert(std::endian::native == std::endian::little, "big-endian hosts are not supported");

template <typename T>
T load_le(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline std::uint16_t load_be16(const std::uint8_t* bytes) {
  return __builtin_bswap16(load_le<std::uint16_t>(bytes));
}
inline std::uint32_t load_be32(const std::uint8_t* bytes) {
  return __builtin_bswap32(load_le<std::uint32_t>(bytes));
}
inline std::uint64_t load_be64(const std::uint8_t* bytes) {
  return __builtin_bswap64(load_le<std::uint64_t>(bytes));
}

}  // namespace rdmascope
