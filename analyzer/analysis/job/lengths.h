#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "base/time.h"

namespace rdmascope::job {

/// The lengths of some pauses. They can be asked about once sealed.
class Lengths {
 public:
  void add(Nanos length) { sorted_.push_back(length); }
  void seal() { std::ranges::sort(sorted_); }

  std::span<const Nanos> around(Nanos length, Nanos reach) const {
    return between(length - reach, length + reach);
  }
  std::size_t count_like(Nanos length) const { return around(length, length / 16).size(); }

  /// The spread of those that are about as long. It is the standard deviation of a normal
  /// distribution, and a few hiccups do not move it.
  Nanos jitter_near(Nanos length) const {
    std::span<const Nanos> like = between(length / 2, 2 * length);
    // Pauses of another kind may lie that near too, beyond a stretch that has next to none.
    for (Nanos reach = length / 8; reach > length / 64; reach /= 2) {
      const std::size_t near = around(length, reach).size();
      const std::span<const Nanos> wide = around(length, 3 * reach);
      if (near >= 3 && 3 * wide.size() <= 4 * near) like = wide;
    }
    const std::size_t outer = like.size() / 6;
    return like.size() > 1 ? (like[like.size() - 1 - outer] - like[outer]) / 2 : 0;
  }

  /// Half of all the time is spent in pauses that are at least this long.
  Nanos prevailing() const {
    Nanos left = std::reduce(sorted_.begin(), sorted_.end()) / 2;
    for (const Nanos each : sorted_) {
      left -= each;
      if (left <= 0) return each;
    }
    return 0;
  }

 private:
  std::span<const Nanos> between(Nanos least, Nanos most) const {
    return {std::ranges::lower_bound(sorted_, least), std::ranges::upper_bound(sorted_, most)};
  }

  std::vector<Nanos> sorted_;
};

/// Whether `peers` that have `theirs` pauses of some length among them make it an ordinary one for
/// a party that has `mine`. Many of theirs may be hidden by waits.
inline bool is_common(std::size_t theirs, std::size_t peers, std::size_t mine) {
  return theirs != 0 && 4 * theirs >= mine * peers;
}

}  // namespace rdmascope::job
