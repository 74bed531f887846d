#include "model/latency.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace rdmascope {
namespace {
constexpr int lowest_power = 8;
}

void LatencyHistogram::add(Nanos latency) {
  latency = std::max<Nanos>(latency, 0);
  ++samples_;
  least_ = std::min(least_, latency);
  most_ = std::max(most_, latency);
  const auto value = std::max<std::uint64_t>(latency, 1 << lowest_power);
  const int power = std::bit_width(value) - 1;
  const std::size_t index = (power - lowest_power) * 2 + (value >> (power - 1) & 1);
  if (++buckets_[std::min(index, buckets_.size() - 1)] == UINT16_MAX) {
    for (std::uint16_t& count : buckets_) count = (count + 1) / 2;
  }
}

void LatencyHistogram::add(const LatencyHistogram& other) {
  samples_ += other.samples_;
  least_ = std::min(least_, other.least_);
  most_ = std::max(most_, other.most_);
  bool full = false;
  for (std::size_t i = 0; i < buckets_.size(); ++i)
    full |= buckets_[i] + other.buckets_[i] >= UINT16_MAX;
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    const int sum = buckets_[i] + other.buckets_[i];
    buckets_[i] = full ? (sum + 1) / 2 : sum;
  }
}

Nanos LatencyHistogram::percentile(double share) const {
  double rank = share * std::accumulate(buckets_.begin(), buckets_.end(), 0U);
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    if (buckets_[index] >= rank && buckets_[index] != 0) {
      const double width = static_cast<double>(Nanos{1} << (index / 2 + lowest_power - 1));
      const double value = width * (static_cast<double>(2 + index % 2) + rank / buckets_[index]);
      return std::clamp(static_cast<Nanos>(value), least_, most_);
    }
    rank -= buckets_[index];
  }
  return most_;
}

LatencySummary LatencyHistogram::summary() const {
  if (empty()) return {};
  return {samples_, least_, percentile(0.5), percentile(0.99), most_};
}

}  // namespace rdmascope
