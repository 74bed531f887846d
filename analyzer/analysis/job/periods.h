#pragma once

#include <algorithm>
#include <vector>

#include "base/time.h"

namespace rdmascope::job {

struct Period {
  Nanos start = 0;
  Nanos end = 0;

  Nanos length() const { return std::max<Nanos>(end - start, 0); }
  Period common_with(Period other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  /// How much of it lies in the other.
  Nanos within(Period other) const { return common_with(other).length(); }
};

/// Periods that are in order and apart, once sealed.
class Periods {
 public:
  /// All times but these.
  static Periods outside(Period period) {
    Periods rest;
    rest.add({0, period.start});
    rest.add({period.end, latest_time});
    return rest;
  }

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
  void unite(const Periods& other) {
    list_.insert(list_.end(), other.list_.begin(), other.list_.end());
    seal();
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
      sum += each->within(period);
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
