#pragma once

#include <cstdint>

namespace rdmascope {

/// What the fabric trackers must know while they read.
struct FabricOptions {
  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed = 0;
};

}  // namespace rdmascope
