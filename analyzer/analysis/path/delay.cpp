#include "analysis/path/delay.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace rdmascope {
namespace {

/// Crystals are good to 100 parts in a million each. A steeper slope is a queue filling.
constexpr double most_drift = 200e-6;

double slope_between(const DelaySample& a, const DelaySample& b) {
  return static_cast<double>(b.delay - a.delay) / static_cast<double>(b.time - a.time);
}

/// Of the lower convex hull, halfway through the samples, which are in order of time.
double floor_slope(const std::vector<DelaySample>& samples) {
  std::vector<DelaySample> hull;
  for (const DelaySample& sample : samples) {
    if (!hull.empty() && hull.back().time == sample.time) continue;
    while (hull.size() >= 2 && slope_between(hull[hull.size() - 2], hull.back()) >=
                                   slope_between(hull.back(), sample)) {
      hull.pop_back();
    }
    hull.push_back(sample);
  }
  const Nanos middle = samples[samples.size() / 2].time;
  for (std::size_t i = 1; i < hull.size(); ++i) {
    if (hull[i].time < middle) continue;
    const double slope = slope_between(hull[i - 1], hull[i]);
    return std::abs(slope) <= most_drift ? slope : 0;
  }
  return 0;
}

}  // namespace

DelayFloor::DelayFloor(std::vector<DelaySample> samples) {
  std::sort(samples.begin(), samples.end(), [](const DelaySample& a, const DelaySample& b) {
    return std::tie(a.time, a.delay) < std::tie(b.time, b.delay);
  });
  slope_ = floor_slope(samples);
  origin_ = samples[0];
  std::vector<Nanos> above(samples.size());
  std::transform(samples.begin(), samples.end(), above.begin(),
                 [this](const DelaySample& sample) { return sample.delay - at(sample.time); });
  std::sort(above.begin(), above.end());
  origin_.delay += above[0];
  variation_ = {above.size(), above[above.size() / 2] - above[0],
                above[above.size() * 99 / 100] - above[0]};
}

Nanos DelayFloor::at(Nanos time) const {
  return origin_.delay + std::llround(slope_ * static_cast<double>(time - origin_.time));
}

}  // namespace rdmascope
