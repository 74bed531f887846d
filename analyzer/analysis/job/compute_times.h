#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/job/periods.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {

/// A party's silence from when its work was due until it did some. Most of these are computing.
struct Silence : Period {
  std::uint32_t party = 0;
  /// No input came just before its end.
  bool unprompted = false;
};

/// Tells how much of a silence is computing, by what the other parties did meanwhile. One that
/// finished a collective late starts the next late, and is not to blame for that.
class ComputeTimes {
 public:
  struct Verdict {
    /// 0 if too few others were silent for nearly as long.
    Nanos usual = 0;
    /// Several that were silent with it went on of their own accord.
    bool others_woke = false;
  };

  void add(const Silence& silence) { silences_.push_back(silence); }
  void seal() { std::ranges::sort(silences_, {}, &Silence::end); }

  Verdict judge(const Silence& own, std::size_t few) const {
    constexpr std::ptrdiff_t most_compared = 64;
    const auto first = std::ranges::upper_bound(silences_, own.start, {}, &Silence::end);
    const auto last =
        std::ranges::upper_bound(silences_, own.end + own.length() / 8, {}, &Silence::end);
    const std::ptrdiff_t stride = (last - first) / most_compared + 1;
    std::vector<Nanos> lengths;
    std::size_t woke = 0;
    for (std::ptrdiff_t i = 0; i < last - first; i += stride) {
      const Silence& other = first[i];
      if (other.party == own.party || 4 * other.length() < own.length()) continue;
      lengths.push_back(other.length());
      woke += other.unprompted && 2 * (other.end - own.start) >= other.length() ? 1 : 0;
    }
    if (lengths.size() * stride <= few) return {0, woke * stride > few};
    return {quantile(std::move(lengths), 0.5), woke * stride > few};
  }

 private:
  std::vector<Silence> silences_;
};

}  // namespace rdmascope::job
