#include "facts/timeline/time_bins.h"

#include <algorithm>

namespace rdmascope {

void TimeBin::add(const TimeBin& other) {
  new_bytes += other.new_bytes;
  resent_bytes += other.resent_bytes;
  ce_marks += other.ce_marks;
  cnps += other.cnps;
  latency_samples += other.latency_samples;
  add_time(latency_sum, other.latency_sum);
  latency_most = std::max(latency_most, other.latency_most);
}

TimeBin& TimeBins::find(Nanos time) {
  while (bins_.size() >= std::max<std::size_t>(most_, 4)) widen();
  const std::int64_t index = time >> shift_;
  auto place = std::partition_point(bins_.begin(), bins_.end(),
                                    [&](const TimeBin& bin) { return bin.index < index; });
  if (place == bins_.end() || place->index != index) place = bins_.insert(place, {.index = index});
  current_ = place - bins_.begin();
  return *place;
}

void TimeBins::widen() {
  ++shift_;
  std::size_t kept = 0;
  for (TimeBin& bin : bins_) {
    bin.index >>= 1;
    if (kept > 0 && bins_[kept - 1].index == bin.index) {
      bins_[kept - 1].add(bin);
    } else {
      bins_[kept++] = bin;
    }
  }
  bins_.resize(kept);
}

}  // namespace rdmascope
