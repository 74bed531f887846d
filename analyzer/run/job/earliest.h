#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/time.h"

namespace rdmascope {

/// Says which of several captures has the earliest frame; at equal times, the first of them. Unlike
/// a heap, this tree of matches has no branch to mispredict.
class Earliest {
 public:
  explicit Earliest(std::size_t captures) : captures_{captures}, winners_(2 * captures, none) {}

  bool empty() const { return winners_[1] == none; }
  std::uint16_t capture() const { return static_cast<std::uint16_t>(winners_[1]); }

  /// `time` is not negative.
  void set(std::uint16_t capture, Nanos time) { enter(capture, Key(time) << 64 | capture); }
  void remove(std::uint16_t capture) { enter(capture, none); }

 private:
  using Key = __uint128_t;
  static constexpr Key none = ~Key{0};

  void enter(std::uint16_t capture, Key key) {
    std::size_t place = captures_ + capture;
    for (; place > 1; place /= 2) {
      winners_[place] = key;
      const Key rival = winners_[place ^ 1];
      key = std::min(key, rival);
    }
    winners_[place] = key;
  }

  std::size_t captures_;
  /// Place `i` holds the winner of places `2i` and `2i + 1`. The captures are the second half.
  std::vector<Key> winners_;
};

}  // namespace rdmascope
