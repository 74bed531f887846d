// The collectives between an island's compute gaps.
#pragma once

#include <vector>

#include "analysis/job/graph.h"

namespace rdmascope::job {

std::vector<Collective> collectives_on(const Island& island, const Periods& gaps);
/// Tells each link where in its transfers the last two collectives began.
void mark_last_collective(const Island& island, const Periods& gaps);

}  // namespace rdmascope::job
