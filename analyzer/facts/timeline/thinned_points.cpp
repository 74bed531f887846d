#include "facts/timeline/thinned_points.h"

#include <algorithm>

namespace rdmascope {

void ThinnedPoints::thin_to(std::size_t most) {
  most = std::max<std::size_t>(most, 2);
  if (points_.size() <= most) return;
  const auto earlier = [](const auto& a, const auto& b) { return a.time < b.time; };
  if (!std::is_sorted(points_.begin(), points_.end(), earlier))
    std::stable_sort(points_.begin(), points_.end(), earlier);
  Nanos& spacing = gate_.spacing;
  while (points_.size() > most) {
    spacing = std::max<Nanos>(spacing + spacing / 2, 16);
    std::size_t kept = 1;
    for (const SequencePoint& point : points_) {
      if (point.time - points_[kept - 1].time >= spacing) points_[kept++] = point;
    }
    points_.resize(kept);
  }
  gate_.last_kept = points_.back().time;
  // It will mostly fill up again, so only a great excess is given back.
  if (points_.capacity() > 4 * most) points_.shrink_to_fit();
}

}  // namespace rdmascope
