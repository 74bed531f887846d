#include "model/fabric/pause_history.h"

#include <algorithm>

namespace rdmascope {

void PauseHistory::add(Nanos start, Nanos end) {
  if (!periods_.empty()) start = std::max(start, periods_.back().end);
  if (end <= start) return;
  if (periods_.size() == most_periods_) merge_shortest();
  const Nanos before = periods_.empty() ? 0 : periods_.back().paused_so_far;
  periods_.push_back({start, end, before + (end - start)});
}

void PauseHistory::merge_shortest() {
  std::vector<Nanos> lengths;
  lengths.reserve(periods_.size());
  for (std::size_t i = 1; i < periods_.size(); ++i)
    lengths.push_back(periods_[i].end - periods_[i - 1].start);
  const auto quartile = lengths.begin() + std::ssize(lengths) / 4;
  std::nth_element(lengths.begin(), quartile, lengths.end());
  std::size_t kept = 0;
  for (std::size_t i = 1; i < periods_.size(); ++i) {
    Period next = periods_[i];
    if (next.end - periods_[kept].start <= *quartile) {
      next.start = periods_[kept].start;
    } else {
      ++kept;
    }
    periods_[kept] = next;
  }
  periods_.resize(kept + 1);
}

Nanos PauseHistory::paused_before(Nanos time) const {
  const auto period = std::partition_point(periods_.begin(), periods_.end(),
                                           [&](const Period& each) { return each.end <= time; });
  const Nanos before = period == periods_.begin() ? 0 : std::prev(period)->paused_so_far;
  if (period == periods_.end() || time <= period->start) return before;
  const double part = to_seconds(time - period->start) / to_seconds(period->end - period->start);
  return before + static_cast<Nanos>(part * static_cast<double>(period->paused_so_far - before));
}

Nanos PauseHistory::paused_between(Nanos start, Nanos end) const {
  return std::max<Nanos>(paused_before(end) - paused_before(start), 0);
}

}  // namespace rdmascope
