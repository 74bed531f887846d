// Small tools that the parts of this analysis share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "base/time.h"

namespace rdmascope::job {

/// Keeps `list` sorted and without repeats.
template <typename List, typename Value>
void insert_sorted(List& list, const Value& value) {
  const auto place = std::lower_bound(list.begin(), list.end(), value);
  if (place == list.end() || *place != value) list.insert(place, value);
}

/// The value that this share of the others lies below, rounding down; 0 if there is none.
template <typename Value>
Value quantile(std::vector<Value> values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// Disjoint sets of the numbers below a size.
class Groups {
 public:
  explicit Groups(std::size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  /// The least number in the group.
  std::uint32_t of(std::uint32_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(std::uint32_t a, std::uint32_t b) {
    a = of(a);
    b = of(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<std::uint32_t> parents_;
};

struct Period {
  Nanos start = 0;
  Nanos end = 0;

  Nanos length() const { return std::max<Nanos>(end - start, 0); }
};

/// Periods that are in order and apart, once sealed.
class Periods {
 public:
  void add(Period period) {
    if (period.end < period.start) return;
    if (!list_.empty() && period.start >= list_.back().start && period.start <= list_.back().end) {
      list_.back().end = std::max(list_.back().end, period.end);
    } else {
      list_.push_back(period);
    }
  }
  void seal() {
    std::vector<Period> all = std::move(list_);
    list_ = {};
    std::sort(all.begin(), all.end(), [](Period a, Period b) { return a.start < b.start; });
    for (const Period period : all) add(period);
  }
  const std::vector<Period>& list() const { return list_; }

  /// The first that ends after `time`.
  auto after(Nanos time) const {
    return std::partition_point(list_.begin(), list_.end(),
                                [&](Period each) { return each.end <= time; });
  }
  bool contains(Nanos time) const {
    const auto found = after(time);
    return found != list_.end() && found->start <= time;
  }
  Nanos overlap(Period period) const {
    Nanos sum = 0;
    for (auto each = after(period.start); each != list_.end() && each->start < period.end; ++each)
      sum += Period{std::max(each->start, period.start), std::min(each->end, period.end)}.length();
    return sum;
  }
  /// The stretches between them that are longer than `least`.
  Periods gaps(Nanos least) const {
    Periods found;
    for (std::size_t i = 1; i < list_.size(); ++i) {
      if (list_[i].start - list_[i - 1].end > least) found.add({list_[i - 1].end, list_[i].start});
    }
    return found;
  }

 private:
  std::vector<Period> list_;
};

}  // namespace rdmascope::job
