#include "model/episodes.h"

#include <algorithm>

namespace rdmascope {

void Episodes::add(const Span& span) {
  if (span.empty()) return;
  spans_.insert(
      std::partition_point(spans_.begin(), spans_.end(),
                           [&](const Span& other) { return other.first.time <= span.first.time; }),
      span);
  const auto calm_after = [&](std::size_t i) {
    return spans_[i + 1].first.time - spans_[i].last.time;
  };
  while (spans_.size() > 1) {
    std::size_t closest = 0;
    for (std::size_t i = 1; i + 1 < spans_.size(); ++i) {
      if (calm_after(i) < calm_after(closest)) closest = i;
    }
    if (calm_after(closest) >= calm && spans_.size() <= most) return;
    spans_[closest].include(spans_[closest + 1]);
    spans_.erase(spans_.begin() + closest + 1);
  }
}

}  // namespace rdmascope
