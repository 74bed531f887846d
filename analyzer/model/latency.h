#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/time.h"

namespace rdmascope {

struct Durations {
  std::uint64_t count = 0;
  Nanos total = 0;
  Nanos least = 0;
  Nanos most = 0;

  void add(Nanos duration) {
    duration = std::max<Nanos>(duration, 0);
    least = count++ == 0 ? duration : std::min(least, duration);
    most = std::max(most, duration);
    add_time(total, duration);
  }
  void add(const Durations& other) {
    if (other.count == 0) return;
    least = count == 0 ? other.least : std::min(least, other.least);
    most = std::max(most, other.most);
    count += other.count;
    add_time(total, other.total);
  }
  Nanos mean() const { return count == 0 ? 0 : total / static_cast<Nanos>(count); }
};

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
  void add(const LatencyHistogram& other);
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
