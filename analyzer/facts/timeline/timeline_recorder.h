#pragma once

#include <span>

#include "facts/timeline/stream_tracer.h"
#include "facts/timeline/time_bins.h"
#include "wire/packet.h"

namespace rdmascope {

/// Builds a Timeline in one pass. Events come once a second, which is longer than many captures, so
/// it reads the batches of packets that the engine has just seen.
class TimelineRecorder {
 public:
  explicit TimelineRecorder(const TimelineBudget& budget = {})
      : budget_{budget}, bins_{budget.bins} {}

  void record(std::span<const Packet> packets, std::span<const Observation> seen);
  /// `featured` get half of the budget's points, and all other streams share the rest.
  Timeline finish(std::span<const StreamId> featured);

 private:
  TimelineBudget budget_;
  TimeBins bins_;
  StreamTracer tracer_;
};

}  // namespace rdmascope
