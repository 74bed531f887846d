// Reads captures of one job, taken on any hosts and by any clocks, as one capture.
#pragma once

#include <ostream>
#include <vector>

#include "run/trace_path.h"

namespace rdmascope {

struct JobReading {
  /// Gets the merged capture as pcapng, unless it is null.
  std::ostream* merged = nullptr;
  /// How long each capture is known to have run on after its last frame.
  Nanos silent_for = 0;
};

/// Aligns the clocks, and feeds the engine each packet where it was first seen. Frames are numbered
/// in the merged order. Each input is opened twice. Throws PathInputError.
Facts read_job(const std::vector<PathInput>& inputs, const RunOptions& options,
               const RunHooks& hooks, const JobReading& reading);

}  // namespace rdmascope
