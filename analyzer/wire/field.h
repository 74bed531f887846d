// A field is described once: the decoder reads through the row, and `decode` and the plugin print
// it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/bytes.h"

namespace rdmascope {

/// Bits of a header, counted from the top bit of its first byte. A computed field gives its width.
struct Bits {
  std::uint16_t first = 0;
  std::uint16_t count = 0;

  constexpr unsigned first_byte() const { return first / 8U; }
  constexpr unsigned byte_count() const { return (first % 8U + count + 7U) / 8U; }
};

enum class Display : std::uint8_t {
  decimal,
  hex,
  flag,    ///< a bit of a header: true or false
  marker,  ///< a verdict: present or absent
  gid,     ///< 16 bytes, written as an IPv6 address
  bytes,
  text,
  frame,    ///< the number of another frame
  seconds,  ///< a duration, held as Nanos
  group,    ///< no value: the heading of the fields that follow
};

struct ValueName {
  std::uint32_t value;
  const char* name;
};

/// The name of `value`, or an empty view.
constexpr std::string_view name_of(std::span<const ValueName> names, std::uint64_t value) {
  for (const ValueName& entry : names) {
    if (entry.value == value) return entry.name;
  }
  return {};
}

struct Field {
  const char* name;
  const char* title;
  Bits bits;
  Display display = Display::decimal;
  std::span<const ValueName> names = {};
};

/// A header, or a set of computed fields, under one heading.
struct Layout {
  Field heading;
  std::uint16_t size;
  std::span<const Field* const> fields;
};

constexpr Field heading(const char* name, const char* title) {
  return {name, title, {}, Display::group};
}

/// A big-endian field that lies within 8 bytes.
constexpr std::uint64_t read_bits(const std::uint8_t* header, Bits bits) {
  std::uint64_t value = 0;
  for (unsigned i = 0; i < bits.byte_count(); ++i) {
    value = value << 8 | header[bits.first_byte() + i];
  }
  value >>= bits.byte_count() * 8 - bits.first % 8 - bits.count;
  return bits.count < 64 ? value & ((std::uint64_t{1} << bits.count) - 1) : value;
}

/// Reads a field as the narrowest type that holds it. The caller has checked the header's length.
template <const Field& field>
auto read(const std::uint8_t* header) {
  constexpr Bits bits = field.bits;
  static_assert(bits.count > 0 && bits.byte_count() <= 8);
  if constexpr (bits.count == 1) {
    return read_bits(header, bits) != 0;
  } else if constexpr (bits.count <= 8) {
    return static_cast<std::uint8_t>(read_bits(header, bits));
  } else if constexpr (bits.count <= 16) {
    return static_cast<std::uint16_t>(read_bits(header, bits));
  } else if constexpr (bits.count <= 32 && bits.first % 32 + bits.count == 32) {
    return load_be32(header + bits.first / 32 * 4) & (~0U >> (32 - bits.count));
  } else if constexpr (bits.count <= 32) {
    return static_cast<std::uint32_t>(read_bits(header, bits));
  } else if constexpr (bits.count == 64) {
    return load_be64(header + bits.first_byte());
  } else {
    return read_bits(header, bits);
  }
}

}  // namespace rdmascope
