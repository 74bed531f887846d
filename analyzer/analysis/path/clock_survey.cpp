#include "analysis/path/clock_survey.h"

#include <algorithm>
#include <vector>

namespace rdmascope {

Nanos ClockAlignment::aligned(int side, Nanos time) const {
  // The bounds keep the difference of any two aligned times from overflowing.
  constexpr Nanos leeway = latest_time / 4;
  return side == 0 ? time : std::clamp(time - offset, -leeway, latest_time + leeway);
}

void ClockSurvey::add(const Packet& packet) {
  constexpr std::size_t most_samples = 100'000;
  first_ = std::min(first_, packet.time);
  last_ = std::max(last_, packet.time);
  if (!is_traceable(packet)) return;
  saw_cut_headers_ |= !has_extended_headers(packet);
  const std::uint64_t print = fingerprint(packet, depth_);
  if (print > highest_kept_) return;
  const auto [sample, is_new] = samples_.try_emplace(print, Sample{packet.time});
  sample->second.repeated = !is_new;
  if (samples_.size() < most_samples) return;
  highest_kept_ /= 2;
  absl::erase_if(samples_, [this](const auto& entry) { return entry.first > highest_kept_; });
}

std::optional<ClockAlignment> align_clocks(const ClockSurvey& a, const ClockSurvey& b) {
  std::vector<Nanos> sure;
  std::vector<Nanos> all;
  for (const auto& [print, at_a] : a.samples_) {
    const auto at_b = b.samples_.find(print);
    if (at_b == b.samples_.end()) continue;
    all.push_back(
        std::clamp(at_b->second.first_time - at_a.first_time, 1 - latest_time, latest_time - 1));
    if (!at_a.repeated && !at_b->second.repeated) sure.push_back(all.back());
  }
  // A mirror that doubles every packet leaves none that was seen only once.
  constexpr std::size_t enough = 8;
  std::vector<Nanos>& differences = sure.size() >= std::min(enough, all.size()) ? sure : all;
  if (differences.empty()) return std::nullopt;
  std::sort(differences.begin(), differences.end());

  constexpr Nanos least_margin = 10 * microsecond;
  constexpr Nanos greatest_margin = 5 * second;
  const std::size_t outliers = differences.size() / 500;
  const Nanos spread = differences[differences.size() - 1 - outliers] - differences[outliers];
  ClockAlignment clocks{
      .offset = differences[differences.size() / 2],
      .margin = std::clamp(2 * std::min(spread, greatest_margin), least_margin, greatest_margin)};
  const ClockSurvey* surveys[] = {&a, &b};
  for (const int side : {0, 1}) {
    clocks.first[side] = clocks.aligned(side, surveys[side]->first_);
    clocks.last[side] = clocks.aligned(side, surveys[side]->last_);
  }
  return clocks;
}

}  // namespace rdmascope
