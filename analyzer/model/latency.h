#pragma once

#include <array>
#include <cstdint>

#include "base/time.h"

namespace rdmascope {

struct LatencySummary {
  std::uint64_t samples = 0;
  Nanos least = 0;
  Nanos median = 0;
  Nanos p99 = 0;
  Nanos most = 0;
};

/// Percentiles to within about 20%, from 0.25 µs to 4 s, in constant space.
class LatencyHistogram {
 public:
  void add(Nanos latency);
  LatencySummary summary() const;

  bool empty() const { return samples_ == 0; }
  Nanos least() const { return empty() ? 0 : least_; }
  Nanos most() const { return most_; }

 private:
  Nanos percentile(double share) const;

  std::uint64_t samples_ = 0;
  Nanos least_ = latest_time;
  Nanos most_ = 0;
  /// Two buckets to each doubling, read by interpolation. All are halved when one fills, which
  /// keeps their shares.
  std::array<std::uint16_t, 48> buckets_{};
};

}  // namespace rdmascope
