#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "wire/iwarp/fpdu.h"

namespace rdmascope {

struct FpduNote {
  Fpdu fpdu;
  /// The frame that shows it.
  FrameNumber frame = 0;
  /// Of a response, its request; of a Terminate, the offending FPDU.
  FrameNumber related = 0;
};

struct StartupNote {
  std::vector<std::uint8_t> bytes;
  /// Where they lie in the frame, if they do so in one piece.
  std::uint32_t at = Fpdu::nowhere;
  /// It waited behind a hole, and was read after its frame had passed.
  bool late = false;
};

/// What each frame completes, kept only by `decode` and the plugin.
///
/// An FPDU that waited behind a hole is decoded after its own frame has passed. Until close() it
/// shows on the frame that released it, so that a single pass loses none, and a late start-up frame
/// does not show.
class IwarpLog {
 public:
  /// In the order of their frames.
  void add(const FpduNote& note) { fpdus_.push_back(note); }
  void add(FrameNumber frame, StartupNote note) { startups_[frame] = std::move(note); }

  void close() {
    closed_ = true;
    for (FpduNote& note : fpdus_) note.frame = note.fpdu.span.last.frame;
    const auto earlier = [](const FpduNote& a, const FpduNote& b) { return a.frame < b.frame; };
    if (!std::is_sorted(fpdus_.begin(), fpdus_.end(), earlier)) {
      std::stable_sort(fpdus_.begin(), fpdus_.end(), earlier);
    }
  }

  const StartupNote* startup_in(FrameNumber frame) const {
    const auto found = startups_.find(frame);
    return found == startups_.end() || (found->second.late && !closed_) ? nullptr : &found->second;
  }

  template <typename Visit>
  void for_each_fpdu_in(FrameNumber frame, Visit visit) const {
    auto note = std::partition_point(fpdus_.begin(), fpdus_.end(),
                                     [&](const FpduNote& other) { return other.frame < frame; });
    for (; note != fpdus_.end() && note->frame == frame; ++note) visit(*note);
  }

 private:
  std::deque<FpduNote> fpdus_;
  std::map<FrameNumber, StartupNote> startups_;
  bool closed_ = false;
};

}  // namespace rdmascope
