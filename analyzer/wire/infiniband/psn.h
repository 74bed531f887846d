#pragma once

#include <cstdint>

namespace rdmascope {

/// A 24-bit packet sequence number. It has no operator<, since order is only local.
class Psn {
 public:
  constexpr Psn() = default;
  explicit constexpr Psn(std::uint32_t value) : value_{value & 0xffffff} {}

  constexpr std::uint32_t value() const { return value_; }

  /// Signed distance on the circle: positive when `a` is ahead of `b`.
  friend constexpr std::int32_t operator-(Psn a, Psn b) {
    return static_cast<std::int32_t>((a.value_ - b.value_) << 8) >> 8;
  }
  friend constexpr Psn operator+(Psn psn, std::int64_t distance) {
    return Psn{psn.value_ + static_cast<std::uint32_t>(distance)};
  }
  friend constexpr bool operator==(Psn, Psn) = default;

 private:
  std::uint32_t value_ = 0;
};

}  // namespace rdmascope
