#pragma once

#include <algorithm>
#include <utility>

#include "base/invariant.h"
#include "model/latency.h"

namespace rdmascope {

/// The time from a request to its ACK, as the tap sees it.
class RoundTrip {
 public:
  /// `sample` is not negative, and is of a request that was sent only once.
  void add(Nanos sample) {
    samples_.add(sample);
    smoothed_ = std::max<Nanos>(known() ? smoothed_ + (sample - smoothed_) / 8 : sample, 1);
  }

  bool known() const { return smoothed_ != 0; }
  /// Smoothed as TCP does; 0 until measured.
  Nanos smoothed() const { return smoothed_; }
  /// That many round trips, however absurd the timestamps are.
  Nanos times(int count) const { return count * std::min(smoothed_, latest_time / 100); }
  /// The samples since the last call.
  LatencyHistogram take_samples() { return std::exchange(samples_, {}); }

  void check_invariants() const {
    invariant(smoothed_ >= 0 && smoothed_ <= latest_time, "a round trip is a possible duration");
    invariant(samples_.empty() || known(), "any sample makes the round trip known");
  }

 private:
  Nanos smoothed_ = 0;
  LatencyHistogram samples_;
};

}  // namespace rdmascope
