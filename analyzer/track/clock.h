#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.h"

namespace rdmascope {

/// Seconds of packet time that have passed. It never goes back.
using Tick = std::int64_t;

/// Turns timestamps into ticks. They fall on whole seconds of the capture's clock, so that a timer
/// is due at the same time whichever packet shows that time to have come.
class PacketClock {
 public:
  Tick tick() const { return tick_; }
  /// False for nearly every packet.
  bool is_news(Nanos now) const { return static_cast<std::uint64_t>(now - start_) >= second; }

  /// Returns whether the tick has changed.
  bool advance_to(Nanos now) {
    const Nanos start = now - now % second;
    if (start < start_) {
      // Timers wait out a small step back. After a large one they go on from the new time.
      if (start_ - start > longest_wait) {
        left_at_ = std::max(left_at_, start_);
        start_ = start;
      }
      return false;
    }
    // A return to where the clock had been, as after one stray timestamp, takes no time.
    const Nanos from = start >= left_at_ ? std::max(start_, left_at_) : start_;
    start_ = start;
    tick_ += (start - from) / second;
    return start != from;
  }

 private:
  static constexpr Nanos longest_wait = 60 * second;

  /// Of the present second.
  Nanos start_ = 0;
  /// The latest time from which the clock has stepped back.
  Nanos left_at_ = 0;
  Tick tick_ = 0;
};

}  // namespace rdmascope
