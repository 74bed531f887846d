#pragma once

#include <vector>

#include "model/path_facts.h"

namespace rdmascope {

struct DelaySample {
  Nanos time = 0;
  /// The downstream point's time minus the upstream one's, so the clocks' offset is in it.
  Nanos delay = 0;
};

/// The line that the samples rest on. Its slope is the drift between the clocks, and what lies
/// above it is queueing.
class DelayFloor {
 public:
  /// There must be at least one sample.
  explicit DelayFloor(std::vector<DelaySample> samples);

  Nanos at(Nanos time) const;
  const DelayVariation& variation() const { return variation_; }

 private:
  DelaySample origin_;
  double slope_ = 0;
  DelayVariation variation_;
};

}  // namespace rdmascope
