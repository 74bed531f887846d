#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "run/extract/subject.h"
#include "run/pipeline.h"

namespace rdmascope {

struct ExtractOptions {
  /// Frames of the same traffic before and after.
  std::uint32_t context = 32;
  /// Past this many frames, only cited frames and their context are kept.
  std::uint64_t most_frames = UINT64_MAX;
  bool strip_payloads = false;
};

struct ExtractCounts {
  std::uint64_t written = 0;
  /// For being past `most_frames`.
  std::uint64_t left_out = 0;
};

/// Writes the subject's frames as pcapng, with comments. `source` is a second reading of the
/// capture that gave `facts`, and is called `name` in the file's comment.
ExtractCounts extract_frames(FrameSource& source, const std::string& name, const Facts& facts,
                             const RunOptions& run, Subject subject, const ExtractOptions& options,
                             std::ostream& out);

/// The facts that such a file would give, without writing it.
Facts facts_of_excerpt(FrameSource& source, const Facts& facts, const RunOptions& run,
                       Subject subject, ExtractOptions options);

}  // namespace rdmascope
