#pragma once

#include <vector>

#include "analysis/job/last_state.h"

namespace rdmascope::job {

struct Unreachable {
  /// One that is cut off, or the two ends of a path. Empty if every request was acknowledged.
  std::vector<MemberId> members;
  /// The unanswered requests have no member in common, and these are all their receivers.
  bool is_scattered = false;
  /// Some of them were sent again, so no missed ACK explains them.
  bool was_retried = false;
  /// One for each unanswered stream.
  std::vector<Wait> waits;
};

/// Finds where requests go unacknowledged at the end of a job.
Unreachable find_unreachable(const Graph& graph, const LastStates& last, const Facts& facts);

}  // namespace rdmascope::job
