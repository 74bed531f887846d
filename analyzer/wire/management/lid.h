// Local identifiers (IBTA volume 1, 4.1.3).
#pragma once

#include <cstdint>

namespace rdmascope {

using Lid = std::uint16_t;

inline constexpr Lid first_multicast_lid = 0xc000;
inline constexpr Lid permissive_lid = 0xffff;

enum class LidClass : std::uint8_t { invalid, unicast, multicast, permissive };

constexpr bool is_unicast(std::uint32_t lid) { return lid - 1 < first_multicast_lid - 1U; }

constexpr LidClass class_of(Lid lid) {
  if (lid == 0) return LidClass::invalid;
  if (lid == permissive_lid) return LidClass::permissive;
  return is_unicast(lid) ? LidClass::unicast : LidClass::multicast;
}

/// The 2^LMC consecutive LIDs of a port.
struct LidRange {
  Lid base = 0;
  std::uint8_t lmc = 0;

  constexpr std::uint32_t count() const { return 1U << lmc; }
  /// One past the last unicast LID; `base` when there is none.
  constexpr std::uint32_t end() const {
    if (!is_unicast(base)) return base;
    return base + count() < first_multicast_lid ? base + count() : first_multicast_lid;
  }
  constexpr bool contains(std::uint32_t lid) const { return lid >= base && lid < end(); }
  constexpr bool is_aligned() const { return base % count() == 0; }
  friend constexpr bool operator==(LidRange, LidRange) = default;
};

}  // namespace rdmascope
