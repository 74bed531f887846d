#include "facts/timeline/thinned_points.h"

#include <algorithm>
#include <span>

namespace rdmascope {
namespace {

/// A point goes only if it lies closer than the spacing to the one before, so any less than this
/// would leave more than `most`.
Nanos least_useful_spacing(std::span<const SequencePoint> points, std::size_t most) {
  std::vector<Nanos> gaps(points.size() - 1);
  for (std::size_t i = 0; i < gaps.size(); ++i) gaps[i] = points[i + 1].time - points[i].time;
  const auto widest_to_go = gaps.end() - static_cast<std::ptrdiff_t>(most);
  std::nth_element(gaps.begin(), widest_to_go, gaps.end());
  return *widest_to_go;
}

}  // namespace

void ThinnedPoints::thin_to(std::size_t most) {
  most = std::max<std::size_t>(most, 2);
  if (points_.size() <= most) return;
  const auto earlier = [](const auto& a, const auto& b) { return a.time < b.time; };
  if (!std::is_sorted(points_.begin(), points_.end(), earlier))
    std::stable_sort(points_.begin(), points_.end(), earlier);
  Nanos& spacing = gate_.spacing;
  if (spacing == 0) spacing = least_useful_spacing(points_, most) / 2;
  while (points_.size() > most) {
    spacing = std::max<Nanos>(spacing + spacing / 2, 16);
    std::size_t kept = 1;
    Nanos last_kept = points_[0].time;
    // Whether a point stays is a matter of chance, so this loop has no branch on it.
    for (const SequencePoint point : std::span{points_}.subspan(1)) {
      const bool stays = point.time - last_kept >= spacing;
      points_[kept] = point;
      kept += stays ? 1 : 0;
      last_kept = stays ? point.time : last_kept;
    }
    points_.resize(kept);
  }
  gate_.last_kept = points_.back().time;
  // It will mostly fill up again, so only a great excess is given back.
  if (points_.capacity() > 4 * most) points_.shrink_to_fit();
}

}  // namespace rdmascope
