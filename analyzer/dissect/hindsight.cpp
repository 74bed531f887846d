#include "dissect/hindsight.h"

#include <algorithm>

namespace rdmascope {

FindingIndex::FindingIndex(std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    for (const FrameNumber frame : finding.frames) entries_.emplace_back(frame, &finding);
  }
  std::ranges::stable_sort(entries_, {}, &Entry::first);
}

std::span<const FindingIndex::Entry> FindingIndex::citing(FrameNumber frame) const {
  const auto [first, last] =
      std::equal_range(entries_.begin(), entries_.end(), Entry{frame, nullptr},
                       [](const Entry& a, const Entry& b) { return a.first < b.first; });
  return {first, last};
}

InferredSpeeds::InferredSpeeds(std::span<const Pauses> pauses) {
  for (const Pauses& each : pauses) {
    if (each.speed.stated() || each.speed.source == SpeedSource::assumed) continue;
    const std::uint64_t speed = each.speed.bits_per_second;
    // Priorities of one link that suggest different speeds prove neither.
    std::uint64_t& known = speeds_.try_emplace({each.interface, each.sender}, speed).first->second;
    if (known != speed) known = 0;
  }
}

std::uint64_t InferredSpeeds::of(std::uint16_t interface, Mac sender) const {
  const auto found = speeds_.find({interface, sender});
  return found != speeds_.end() ? found->second : 0;
}

}  // namespace rdmascope
