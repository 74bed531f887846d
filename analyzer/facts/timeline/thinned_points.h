#pragma once

#include <cstdlib>
#include <vector>

#include "model/timeline.h"

namespace rdmascope {

/// Shut for a while on either side of the last point that was kept.
struct PointGate {
  Nanos spacing = 0;
  Nanos last_kept = 0;

  bool is_shut_at(Nanos time) const { return std::abs(time - last_kept) < spacing; }
};

/// Like points, thinned by keeping them a least time apart. Unlike keeping every nth, that never
/// loses a lone event to a crowd elsewhere.
class ThinnedPoints {
 public:
  /// Whether the point was kept.
  bool add(const SequencePoint& point) {
    if (gate_.is_shut_at(point.time)) return false;
    points_.push_back(point);
    gate_.last_kept = point.time;
    return true;
  }

  /// Widens the spacing until at most `most` points are left.
  void thin_to(std::size_t most);

  bool thinned() const { return gate_.spacing > 0; }
  PointGate gate() const { return gate_; }
  const std::vector<SequencePoint>& points() const { return points_; }

 private:
  PointGate gate_;
  std::vector<SequencePoint> points_;
};

}  // namespace rdmascope
