#pragma once

#include <array>
#include <cstdint>

namespace rdmascope {

/// Counts TCP connections by the XOR of their ports, to rule others out without a hash table.
class PortFilter {
 public:
  bool may_hold(std::uint16_t port_mix) const {
    return (occupied_[port_mix % buckets / 64] >> port_mix % 64 & 1) != 0;
  }
  void add(std::uint16_t port_mix) {
    ++counts_[port_mix % buckets];
    occupied_[port_mix % buckets / 64] |= std::uint64_t{1} << port_mix % 64;
  }
  void remove(std::uint16_t port_mix) {
    if (--counts_[port_mix % buckets] == 0)
      occupied_[port_mix % buckets / 64] &= ~(std::uint64_t{1} << port_mix % 64);
  }

 private:
  /// Few enough for the bits to stay in the cache.
  static constexpr std::size_t buckets = 1024;

  std::array<std::uint64_t, buckets / 64> occupied_{};
  std::array<std::uint32_t, buckets> counts_{};
};

}  // namespace rdmascope
