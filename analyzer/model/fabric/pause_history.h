#pragma once

#include <cstddef>
#include <vector>

#include "base/time.h"

namespace rdmascope {

/// When a priority was paused, in bounded memory. Once there are too many pauses to keep apart,
/// neighbours are merged, and their paused time counts as spread evenly over the merged period.
class PauseHistory {
 public:
  struct Period {
    Nanos start = 0;
    Nanos end = 0;
    /// From the first pause to `end`.
    Nanos paused_so_far = 0;
  };

  PauseHistory() = default;
  explicit PauseHistory(std::size_t most_periods) : most_periods_{most_periods} {}

  /// Pauses come in order, and do not overlap.
  void add(Nanos start, Nanos end);
  Nanos paused_between(Nanos start, Nanos end) const;
  const std::vector<Period>& periods() const { return periods_; }

 private:
  Nanos paused_before(Nanos time) const;
  void merge_shortest();

  std::size_t most_periods_ = 128;
  std::vector<Period> periods_;
};

}  // namespace rdmascope
