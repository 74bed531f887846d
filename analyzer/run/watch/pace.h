// When a watch stops to judge what it has seen.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "base/steady_time.h"

namespace rdmascope::watch {

/// Judging costs more the more streams there are. Checks that are cheap all take place, and dear
/// ones are skipped until they take about a tenth of the time, so that reading keeps up.
class CheckBudget {
 public:
  /// A check that is `urgent` may run into debt.
  bool allows(bool urgent) {
    const Nanos now = steady_time();
    balance_ = std::min(balance_ + (now - earned_at_) / 10, most_saved);
    earned_at_ = now;
    return balance_ > (urgent ? -most_saved : 0);
  }
  void begin_check() { began_at_ = processor_time(); }
  /// Follows allows() and begin_check(). On a crowded machine a check costs all the time that it
  /// takes, or checks would use up our share. The bound is for a process that was stopped.
  void end_check() {
    constexpr Nanos most_slowdown = 20;
    balance_ -=
        std::min(steady_time() - earned_at_, most_slowdown * (processor_time() - began_at_));
  }

 private:
  static constexpr Nanos most_saved = 500 * millisecond;

  static Nanos processor_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * second + time.tv_nsec;
  }

  Nanos balance_ = most_saved;
  Nanos earned_at_ = steady_time();
  Nanos began_at_ = 0;
};

/// Tells a clock that was set back from a few frames with stray times.
class SetbackFinder {
 public:
  /// Frames from several queues or interfaces may be this far out of order.
  static constexpr Nanos tolerance = second;

  /// Takes each frame that is further behind, and says whether such frames have become the rule.
  bool confirms(Nanos time, std::uint64_t frames_read) {
    constexpr std::uint64_t enough_frames = 1000;
    if (frames_read != first_count_ + run_) {
      first_count_ = frames_read;
      first_time_ = time;
      run_ = 0;
    }
    ++run_;
    return run_ >= enough_frames || (run_ >= 3 && time - first_time_ >= tolerance / 4);
  }

 private:
  std::uint64_t first_count_ = 0;
  Nanos first_time_ = 0;
  std::uint64_t run_ = 0;
};

}  // namespace rdmascope::watch
