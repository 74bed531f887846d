#include "track/rc/psn_gaps.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// Forgetting a hole loses no count; a packet that fills it later is merely taken for a resend.
constexpr std::size_t most_open_holes = 1024;
/// Kept in case the capture stored an ACK before the data that it acknowledges.
constexpr std::size_t most_acknowledged_holes = 64;

}  // namespace

std::vector<PsnGap>::iterator PsnGaps::first_ending_after(Sequence sequence) {
  return std::partition_point(holes_.begin(), holes_.end(),
                              [&](const PsnGap& hole) { return hole.end <= sequence; });
}

void PsnGaps::add(const PsnGap& hole) {
  if (hole.begin >= hole.end || (!holes_.empty() && hole.begin < holes_.back().end)) return;
  if (holes_.size() >= most_open_holes) forget(holes_.size() / 2);
  holes_.push_back(hole);
}

PsnGap* PsnGaps::find(Sequence sequence) {
  const auto hole = first_ending_after(sequence);
  return hole != holes_.end() && hole->begin <= sequence ? &*hole : nullptr;
}

std::optional<PsnGap> PsnGaps::fill(Sequence sequence) {
  const auto hole = first_ending_after(sequence);
  if (hole == holes_.end() || hole->begin > sequence) return std::nullopt;
  const PsnGap whole = *hole;
  hole->begin = sequence + 1;
  if (whole.begin < sequence) {
    PsnGap before = whole;
    before.end = sequence;
    if (hole->begin == hole->end) {
      *hole = before;
    } else {
      holes_.insert(hole, before);
    }
    if (holes_.size() > 2 * most_open_holes) forget(most_open_holes);
  } else if (hole->begin == hole->end) {
    holes_.erase(hole);
  }
  return whole;
}

bool PsnGaps::acknowledge_some(Sequence end) {
  if (end <= acknowledged_) return false;
  const auto first = first_ending_after(acknowledged_);
  const bool covers = first != holes_.end() && first->begin < end && !first->lost;
  acknowledged_ = end;
  if (undetermined_ && end >= undetermined_end_) {
    missed_.add(undetermined_);
    undetermined_ = {};
  }
  if (holes_.size() > most_acknowledged_holes && holes_[most_acknowledged_holes].end <= end) {
    forget(most_acknowledged_holes / 2);
  }
  return covers;
}

Sequence PsnGaps::first_seen_from(FrameNumber frame, Sequence otherwise) const {
  const auto hole = std::partition_point(
      holes_.begin(), holes_.end(), [&](const PsnGap& each) { return each.seen.frame < frame; });
  return hole != holes_.end() ? hole->begin : otherwise;
}

void PsnGaps::forget(std::size_t count) {
  for (const PsnGap& hole : std::span{holes_}.first(count)) {
    if (hole.lost) continue;
    const Sequence split = std::clamp(acknowledged_, hole.begin, hole.end);
    if (split > hole.begin) missed_.add(hole.seen, split - hole.begin);
    if (split < hole.end) {
      undetermined_.add(hole.seen, hole.end - split);
      undetermined_end_ = hole.end;
    }
  }
  holes_.erase(holes_.begin(), holes_.begin() + count);
}

void PsnGaps::drop_from(Sequence sequence) {
  holes_.erase(first_ending_after(sequence), holes_.end());
  acknowledged_ = std::min(acknowledged_, sequence);
}

void PsnGaps::close() { forget(holes_.size()); }

}  // namespace rdmascope
