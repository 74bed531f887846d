// Cuts from the ring what shows an incident, and proves that it does by analysing it alone.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "model/report.h"
#include "run/pipeline.h"
#include "run/watch/ring.h"

namespace rdmascope::watch {

/// An incident whose capture is to be saved.
struct Wanted {
  std::string key;
  /// That of its finding, as the last check that found it had it.
  std::string report_key;
  std::string rule;
  Severity severity = Severity::warning;
  /// When its first sign came; 0 if it has none.
  Nanos began = 0;
  /// The last check that found it so.
  Moment last_seen;
};

struct Clip {
  /// They borrow from the snapshot, and have the numbers that they had in the watch.
  std::vector<Frame> frames;
  /// If not 0, an empty frame ends the clip at this time. Nothing else shows a silence in a file.
  Nanos silent_until = 0;
  /// Of the clip alone.
  CaptureReport report;
  /// The incidents that it is for, and whether the report has a finding of each one's rule.
  std::vector<std::pair<Wanted, bool>> incidents;
};

/// As few clips as show all that is wanted; with nothing wanted, one of the whole ring. `now` is
/// the last frame and the present time. None if the ring is empty.
std::vector<Clip> cut_clips(const RingSnapshot& ring, std::vector<Wanted> wanted, Moment now,
                            const CaptureInfo& info, const RunOptions& options);

/// The most bytes that write_clip() writes.
std::uint64_t size_of(const Clip& clip, const CaptureInfo& info);
/// As pcapng, whose comment mentions `name`.
void write_clip(const Clip& clip, const CaptureInfo& info, const std::string& name,
                std::ostream& out);

}  // namespace rdmascope::watch
