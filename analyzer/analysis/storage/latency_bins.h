#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "base/time.h"

namespace rdmascope::storage {

/// A latency cut to two significant digits. Such bins are within 10% of what they hold, and a
/// threshold such as 100 ms falls on an edge.
constexpr Nanos latency_bin(Nanos latency) {
  Nanos scale = 1;
  for (; latency >= 100; latency /= 10) scale *= 10;
  return latency * scale;
}

/// Percentiles in a space that does not grow with the number of commands.
class LatencyBins {
 public:
  void add(Nanos latency);
  void add(const LatencyBins& other);

  std::uint64_t count() const { return count_; }
  Nanos most() const { return most_; }
  /// The mean of the bin that holds that share of the latencies; 0 if there are none.
  Nanos percentile(double share) const;

 private:
  struct Bin {
    std::uint64_t count = 0;
    Nanos total = 0;
  };

  absl::flat_hash_map<Nanos, Bin> bins_;
  std::uint64_t count_ = 0;
  Nanos most_ = 0;
};

}  // namespace rdmascope::storage
