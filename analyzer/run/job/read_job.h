// Reads captures of one job, taken on any hosts and by any clocks, as one capture.
#pragma once

#include <ostream>
#include <vector>

#include "run/trace_path.h"

namespace rdmascope {

/// Aligns the clocks, and feeds the engine each packet where it was first seen. Frames are numbered
/// in the merged order, and are written to `merged` as pcapng unless that is null. Each input is
/// opened twice. Throws PathInputError.
Facts read_job(const std::vector<PathInput>& inputs, const RunOptions& options,
               const RunHooks& hooks, std::ostream* merged);

}  // namespace rdmascope
