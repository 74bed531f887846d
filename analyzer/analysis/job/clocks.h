// Aligns the clocks of captures by the packets that they share. A packet cannot arrive before it
// left, so those that go each way between two hosts bound the offset from either side.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/job/job_facts.h"
#include "wire/packet.h"

namespace rdmascope::job {

/// Some of one capture's packets, chosen by their content so that every capture picks the same.
class ClockSamples {
 public:
  struct Sample {
    std::uint64_t fingerprint = 0;
    Nanos time = 0;
    /// Names the two hosts; the lowest bit is the direction.
    std::uint64_t route = 0;
  };

  explicit ClockSamples(std::size_t most) : most_{most} {}
  void add(const Packet& packet);
  std::span<const Sample> samples() const { return samples_; }

  /// Of the capture's first frame, and of its timestamps.
  Nanos start = 0;
  Nanos resolution = 0;

 private:
  std::size_t most_;
  /// A fingerprint is kept if it has none of these bits.
  std::uint64_t sieve_ = 0;
  std::vector<Sample> samples_;
};

/// Fills in each view's clock, offset, drift and errors. Returns the longest that a shared packet
/// took from one capture point to another.
Nanos align_views(std::span<const ClockSamples> captures, std::span<View> views);

/// A capture's own time, on the common clock.
inline Nanos aligned(Nanos time, const View& view, Nanos own_start) {
  const auto gained = static_cast<Nanos>(view.drift * static_cast<double>(time - own_start));
  return std::clamp<Nanos>(time - view.offset - gained, 0, latest_time);
}

}  // namespace rdmascope::job
