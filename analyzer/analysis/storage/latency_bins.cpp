#include "analysis/storage/latency_bins.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace rdmascope::storage {

void LatencyBins::add(Nanos latency) {
  Bin& bin = bins_[latency_bin(latency)];
  ++bin.count;
  add_time(bin.total, latency);
  ++count_;
  most_ = std::max(most_, latency);
}

void LatencyBins::add(const LatencyBins& other) {
  for (const auto& [edge, more] : other.bins_) {
    Bin& bin = bins_[edge];
    bin.count += more.count;
    add_time(bin.total, more.total);
  }
  count_ += other.count_;
  most_ = std::max(most_, other.most_);
}

Nanos LatencyBins::percentile(double share) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
  if (rank >= count_) return most_;
  std::vector<Nanos> edges;
  edges.reserve(bins_.size());
  for (const auto& [edge, bin] : bins_) edges.push_back(edge);
  std::sort(edges.begin(), edges.end());
  std::uint64_t reached = 0;
  for (const Nanos edge : edges) {
    const Bin& bin = bins_.at(edge);
    reached += bin.count;
    if (reached >= rank) return bin.total / static_cast<Nanos>(bin.count);
  }
  return most_;
}

}  // namespace rdmascope::storage
