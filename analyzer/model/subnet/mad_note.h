#pragma once

#include <cstdint>

#include "base/time.h"

namespace rdmascope {

/// Links a management request and its response. Each of the two frames has one.
struct MadNote {
  /// The other frame of the two.
  FrameNumber other = 0;
  /// On a response, the time since its request.
  Nanos delay = 0;
  /// The NodeId of the node that answered, or all ones if it is unknown.
  std::uint32_t responder = ~0U;
};

}  // namespace rdmascope
