#pragma once

#include <algorithm>
#include <cstdint>

#include "model/transport_facts.h"

namespace rdmascope {

/// Finds, in constant space, the stretch in which resends most exceed a tenth of the traffic. A
/// storm of a second thus stands out in an hour of calm.
class BurstFinder {
 public:
  /// `before` and `after` count the data packets sent up to the episode's start and its end.
  void add(const Span& span, std::uint64_t rewinds, std::uint64_t resent, std::uint64_t before,
           std::uint64_t after) {
    const std::uint64_t calm = before > end_ ? before - end_ : 0;
    if (run_.rewinds == 0 ||
        std::max(excess(run_), 0.0) * share_divisor < static_cast<double>(calm)) {
      run_ = {};
      start_ = before;
    }
    start_ = std::min(start_, before);
    end_ = std::max(end_, after);
    run_.span.include(span);
    run_.rewinds += rewinds;
    run_.resent_packets += resent;
    run_.packets = std::max(end_ - start_, run_.resent_packets);
    if (rank(run_) > rank(worst_)) worst_ = run_;
  }

  const ReplayBurst& worst() const { return worst_; }

 private:
  static constexpr double share_divisor = 10;
  /// One long replay is a single loss, and must not hide a run of several.
  static constexpr std::uint64_t several = 5;

  static double excess(const ReplayBurst& burst) {
    return static_cast<double>(burst.resent_packets) -
           static_cast<double>(burst.packets) / share_divisor;
  }
  static std::pair<std::uint64_t, double> rank(const ReplayBurst& burst) {
    return {std::min(burst.rewinds, several), excess(burst)};
  }

  ReplayBurst run_;
  ReplayBurst worst_;
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace rdmascope
