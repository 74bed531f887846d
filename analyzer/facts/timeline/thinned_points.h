#pragma once

#include <cstdlib>
#include <vector>

#include "model/timeline.h"

namespace rdmascope {

/// Like points, thinned by keeping them a least time apart. Unlike keeping every nth, that never
/// loses a lone event to a crowd elsewhere.
class ThinnedPoints {
 public:
  /// Whether the point was kept.
  bool add(const SequencePoint& point) {
    if (std::abs(point.time - last_kept_) < spacing_) return false;
    points_.push_back(point);
    last_kept_ = point.time;
    return true;
  }

  /// Widens the spacing until at most `most` points are left.
  void thin_to(std::size_t most);

  bool thinned() const { return spacing_ > 0; }
  const std::vector<SequencePoint>& points() const { return points_; }

 private:
  Nanos spacing_ = 0;
  Nanos last_kept_ = 0;
  std::vector<SequencePoint> points_;
};

}  // namespace rdmascope
