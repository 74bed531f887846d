#pragma once

#include <algorithm>
#include <vector>

#include "base/time.h"

namespace rdmascope::plugin {

/// Translates between a record's place in the file and the number that Wireshark shows. They differ
/// under a read filter, which gives a rejected frame's number to the next frame.
class FrameNumbers {
 public:
  /// Takes each frame's shown number on its first visit, and returns its record number.
  FrameNumber admit(FrameNumber shown) {
    if (shown == last_shown_) {
      if (shifts_.empty() || shifts_.back().shown != shown) shifts_.push_back({shown, rejected_});
      shifts_.back().rejected = ++rejected_;
    }
    last_shown_ = shown;
    return last_record();
  }

  FrameNumber last_shown() const { return last_shown_; }
  FrameNumber last_record() const { return last_shown_ + rejected_; }
  /// A rejection shows only when the next frame comes, so that of the last record has to be told.
  void set_shown_count(FrameNumber count) { shown_count_ = count; }

  FrameNumber record_of(FrameNumber shown) const {
    const auto next = std::partition_point(shifts_.begin(), shifts_.end(),
                                           [&](Shift shift) { return shift.shown <= shown; });
    return shown + rejected_before(next);
  }

  /// 0 for a record that the filter rejected.
  FrameNumber shown_as(FrameNumber record) const {
    const auto next = std::partition_point(shifts_.begin(), shifts_.end(), [&](Shift shift) {
      return shift.shown + shift.rejected <= record;
    });
    const FrameNumber shown = record - rejected_before(next);
    return shown > shown_count_ || (next != shifts_.end() && shown >= next->shown) ? 0 : shown;
  }

 private:
  /// The filter rejected this many records in all before frame `shown`.
  struct Shift {
    FrameNumber shown;
    FrameNumber rejected;
  };

  FrameNumber rejected_before(std::vector<Shift>::const_iterator shift) const {
    return shift == shifts_.begin() ? 0 : (shift - 1)->rejected;
  }

  std::vector<Shift> shifts_;
  FrameNumber last_shown_ = 0;
  FrameNumber shown_count_ = ~FrameNumber{0};
  FrameNumber rejected_ = 0;
};

}  // namespace rdmascope::plugin
