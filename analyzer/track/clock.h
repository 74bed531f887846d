#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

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
  bool is_news(Nanos now) const {
    return static_cast<std::uint64_t>(now - start_) >= second || doubted_ != 0;
  }

  /// Returns whether the tick has changed.
  bool advance_to(Nanos now) {
    const Nanos start = now - now % second;
    if (start < start_) {
      doubted_ = 0;
      // Timers wait out a small step back. After a large one they go on from the new time.
      if (start_ - start > longest_wait) {
        left_at_ = std::max(left_at_, start_);
        start_ = start;
      }
      return false;
    }
    // One stray timestamp would expire every timer, so a leap counts once another bears it out.
    const bool leaps = start_ != 0 && start - std::max(start_, left_at_) > longest_step;
    const Nanos doubted = std::exchange(doubted_, leaps ? start : 0);
    if (leaps && (doubted == 0 || std::abs(start - doubted) > longest_step)) return false;
    // A return to where the clock had been, as after one stray timestamp, takes no time.
    const Nanos from = start >= left_at_ ? std::max(start_, left_at_) : start_;
    doubted_ = 0;
    start_ = start;
    tick_ += (start - from) / second;
    return start != from;
  }

 private:
  static constexpr Nanos longest_wait = 60 * second;
  static constexpr Nanos longest_step = 30 * 24 * 3'600 * second;

  /// Of the present second.
  Nanos start_ = 0;
  /// The latest time from which the clock has stepped back.
  Nanos left_at_ = 0;
  /// Where the latest timestamp leapt to, if it did.
  Nanos doubted_ = 0;
  Tick tick_ = 0;
};

}  // namespace rdmascope
