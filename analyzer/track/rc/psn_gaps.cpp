#include "track/rc/psn_gaps.h"

#include <algorithm>

#include "base/invariant.h"

namespace rdmascope {
namespace {

/// Of older gaps only the count and the extent are kept.
constexpr std::size_t most_open_gaps = 1024;
/// Kept in case the capture stored an ACK before the data that it acknowledges.
constexpr std::size_t most_acknowledged_gaps = 64;

}  // namespace

std::vector<PsnGap>::iterator PsnGaps::first_ending_after(Sequence sequence) {
  return std::partition_point(gaps_.begin(), gaps_.end(),
                              [&](const PsnGap& gap) { return gap.end <= sequence; });
}

void PsnGaps::add(const PsnGap& gap) {
  if (gap.begin >= gap.end || (!gaps_.empty() && gap.begin < gaps_.back().end)) return;
  if (gaps_.size() >= most_open_gaps) forget(gaps_.size() / 2);
  gaps_.push_back(gap);
}

PsnGap* PsnGaps::find(Sequence sequence) {
  const auto gap = first_ending_after(sequence);
  return gap != gaps_.end() && gap->begin <= sequence ? &*gap : nullptr;
}

bool PsnGaps::any_in(Sequence begin, Sequence end) {
  const auto gap = first_ending_after(begin);
  return gap != gaps_.end() && gap->begin < end;
}

std::optional<PsnGap> PsnGaps::fill(Sequence sequence) {
  const auto gap = first_ending_after(sequence);
  if (gap == gaps_.end() || gap->begin > sequence) return std::nullopt;
  const PsnGap wgap = *gap;
  gap->begin = sequence + 1;
  if (wgap.begin < sequence) {
    PsnGap before = wgap;
    before.end = sequence;
    if (gap->begin == gap->end) {
      *gap = before;
    } else {
      gaps_.insert(gap, before);
    }
    if (gaps_.size() > 2 * most_open_gaps) forget(most_open_gaps);
  } else if (gap->begin == gap->end) {
    gaps_.erase(gap);
  }
  return wgap;
}

std::optional<PsnGap> PsnGaps::fill_forgotten(Sequence sequence) {
  if (!undetermined_ || acknowledged(sequence) || sequence < undetermined_begin_ ||
      sequence >= undetermined_end_)
    return std::nullopt;
  const PsnGap gap{sequence, sequence + 1, undetermined_.span.last};
  if (--undetermined_.count == 0) undetermined_ = {};
  return gap;
}

bool PsnGaps::acknowledge_some(Sequence end) {
  if (end <= acknowledged_) return false;
  const auto first = first_ending_after(acknowledged_);
  const bool covers = first != gaps_.end() && first->begin < end && !first->lost;
  acknowledged_ = end;
  if (undetermined_ && end >= undetermined_end_) {
    missed_.add(undetermined_);
    undetermined_ = {};
  }
  if (gaps_.size() > most_acknowledged_gaps && gaps_[most_acknowledged_gaps].end <= end) {
    forget(most_acknowledged_gaps / 2);
  }
  return covers;
}

Sequence PsnGaps::first_seen_from(FrameNumber frame, Sequence otherwise) const {
  const auto gap = std::partition_point(
      gaps_.begin(), gaps_.end(), [&](const PsnGap& each) { return each.seen.frame < frame; });
  return gap != gaps_.end() ? gap->begin : otherwise;
}

void PsnGaps::forget(std::size_t count) {
  for (const PsnGap& gap : std::span{gaps_}.first(count)) {
    const Sequence split = std::clamp(acknowledged_, gap.begin, gap.end);
    if (split > gap.begin) missed_.add(gap.seen, split - gap.begin);
    if (split < gap.end && !gap.lost) {
      if (!undetermined_) undetermined_begin_ = split;
      undetermined_.add(gap.seen, gap.end - split);
      undetermined_end_ = gap.end;
    }
  }
  gaps_.erase(gaps_.begin(), gaps_.begin() + count);
}

void PsnGaps::drop_from(Sequence sequence) {
  gaps_.erase(first_ending_after(sequence), gaps_.end());
  acknowledged_ = std::min(acknowledged_, sequence);
}

void PsnGaps::close() { forget(gaps_.size()); }

void PsnGaps::check_invariants(Sequence next) const {
  Sequence reached = INT64_MIN;
  for (const PsnGap& gap : gaps_) {
    invariant(reached <= gap.begin && gap.begin < gap.end,
              "gaps are in order, apart and not empty");
    reached = gap.end;
  }
  invariant(reached <= next, "every gap lies below its window's next PSN");
  invariant(gaps_.size() <= 2 * most_open_gaps, "the list of gaps is bounded");
}

}  // namespace rdmascope
