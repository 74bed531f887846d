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

}  // namespace rdmascope
