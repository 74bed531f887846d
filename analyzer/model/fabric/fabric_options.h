#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace rdmascope {

inline constexpr std::size_t priority_count = 8;
inline constexpr std::size_t dscp_count = 64;

/// The field by which a fabric picks the queue of a packet that has both.
enum class Trust : std::uint8_t { unknown, dscp, pcp };

using DscpMap = std::array<std::optional<std::uint8_t>, dscp_count>;

/// The top three bits, except that SONiC maps DSCP 3 and 4 to its two lossless priorities.
constexpr std::uint8_t conventional_priority(std::uint8_t dscp) {
  return dscp == 3 || dscp == 4 ? dscp : dscp >> 3;
}

/// What the fabric trackers must know while they read.
struct FabricOptions {
  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed = 0;
  Trust trust = Trust::unknown;
  DscpMap dscp_to_priority{};
};

}  // namespace rdmascope
