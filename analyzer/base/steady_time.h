#pragma once

#include <chrono>

#include "base/time.h"

namespace rdmascope {

/// The present by a clock that is never set, from some arbitrary start.
inline Nanos steady_time() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
}

}  // namespace rdmascope
