#include "facts/timeline/thinned_points.h"

#include <algorithm>

namespace rdmascope {

void ThinnedPoints::thin_to(std::size_t most) {
  most = std::max<std::size_t>(most, 2);
  if (points_.size() <= most) return;
  std::stable_sort(points_.begin(), points_.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  while (points_.size() > most) {
    spacing_ = std::max<Nanos>(spacing_ + spacing_ / 2, 16);
    std::size_t kept = 1;
    for (const SequencePoint& point : points_) {
      if (point.time - points_[kept - 1].time >= spacing_) points_[kept++] = point;
    }
    points_.resize(kept);
  }
  last_kept_ = points_.back().time;
  points_.shrink_to_fit();
}

}  // namespace rdmascope
