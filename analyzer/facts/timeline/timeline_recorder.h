#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "facts/timeline/thinned_points.h"
#include "facts/timeline/time_bins.h"
#include "wire/packet.h"

namespace rdmascope {

/// Builds a Timeline in one pass. Which streams matter is known only at the end, so it follows
/// thousands, and more coarsely as they add up.
class TimelineRecorder {
 public:
  explicit TimelineRecorder(const TimelineBudget& budget = {})
      : budget_{budget}, bins_{budget.bins} {}

  void record(const Packet& packet, const Observation& seen);
  /// With the points of those of `streams` that it followed.
  Timeline finish(std::span<const StreamId> streams);

 private:
  struct Followed {
    std::array<ThinnedPoints, point_kind_count> by_kind;
    /// Every packet around the first few anomalies, so that there is something to zoom into.
    std::vector<SequencePoint> close_ups;
    std::array<SequencePoint, 16> recent;
    std::uint32_t seen = 0;
    std::uint32_t close_up_ends_at = 0;
  };

  /// Anomalies have a pool of their own, so that ordinary packets never crowd them out.
  struct Pool {
    std::size_t held = 0;
    std::size_t most_per_kind = 1 << 16;
  };

  void record_pauses(const Packet& packet);
  void record_point(StreamId id, const SequencePoint& point);
  void record_close_up(Followed& stream, const SequencePoint& point);
  void thin_pool(bool anomalies);

  TimelineBudget budget_;
  TimeBins bins_;
  std::vector<std::unique_ptr<Followed>> streams_;
  std::size_t followed_ = 0;
  std::size_t close_up_points_ = 0;
  std::array<Pool, 2> pools_;
};

}  // namespace rdmascope
