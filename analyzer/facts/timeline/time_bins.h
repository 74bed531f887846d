#pragma once

#include <cstddef>
#include <vector>

#include "model/timeline.h"

namespace rdmascope {

/// Bins that double in width whenever there are too many. Empty ones take no room, so neither a
/// long silence nor a wild timestamp costs resolution.
class TimeBins {
 public:
  explicit TimeBins(std::size_t most) : most_{most} {}

  /// The reference lasts until the next call.
  TimeBin& at(Nanos time) {
    return !bins_.empty() && bins_[current_].index == time >> shift_ ? bins_[current_] : find(time);
  }

  Nanos width() const { return Nanos{1} << shift_; }
  std::vector<TimeBin> take() { return std::move(bins_); }

 private:
  TimeBin& find(Nanos time);
  void widen();

  std::size_t most_;
  int shift_ = 8;
  std::size_t current_ = 0;
  std::vector<TimeBin> bins_;
};

}  // namespace rdmascope
