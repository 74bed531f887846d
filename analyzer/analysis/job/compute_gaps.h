// Tells the quiets in which a job computes from those in which it waits for somebody.
#pragma once

#include <span>

#include "analysis/job/history.h"

namespace rdmascope::job {

struct ComputeGaps {
  /// When no data moved.
  Periods quiets;
  Periods gaps;
  /// Some of those have no call open. Otherwise receivers call ahead, while they still compute.
  bool has_rests = false;
  /// The longest that no data moved while a call was open.
  Nanos longest_wait = 0;
};

/// `crowded` is when many parties pause at once. A gap is longer than `least`.
ComputeGaps find_compute_gaps(const Island& island, std::span<const History> histories,
                              const Periods& crowded, Nanos least);

}  // namespace rdmascope::job
