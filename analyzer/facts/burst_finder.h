#pragma once

#include <algorithm>
#include <cstdint>

#include "model/events.h"
#include "model/facts_options.h"

namespace rdmascope {

/// Finds, in constant space, the stretch in which resends most exceed a share of the traffic. A
/// storm of a second thus stands out in an hour of calm.
class BurstFinder {
 public:
  /// `packets` counts the data packets sent up to the episode's start and its end.
  void add(const Span& span, const LossEpisode::Replay& replay, PacketRange packets,
           const FactsOptions& options) {
    const auto excess = [&](const ReplayBurst& burst) {
      return static_cast<double>(burst.resent_packets) - options.replay_share * burst.packets;
    };
    // One long replay is a single loss, and must not hide a run of several.
    const auto rank = [&](const ReplayBurst& burst) {
      return std::pair{std::min<double>(burst.rewinds, options.enough_rewinds), excess(burst)};
    };
    const std::uint64_t calm = packets.before > range_.after ? packets.before - range_.after : 0;
    if (run_.rewinds == 0 || std::max(excess(run_), 0.0) < options.replay_share * calm) {
      run_ = {};
      range_.before = packets.before;
    }
    range_ = {std::min(range_.before, packets.before), std::max(range_.after, packets.after)};
    run_.span.include(span);
    run_.rewinds += replay.rewinds;
    run_.resent_packets += replay.resent_packets;
    run_.packets = std::max(range_.after - range_.before, run_.resent_packets);
    if (rank(run_) > rank(worst_)) worst_ = run_;
  }

  const ReplayBurst& worst() const { return worst_; }

 private:
  ReplayBurst run_;
  ReplayBurst worst_;
  PacketRange range_;
};

}  // namespace rdmascope
