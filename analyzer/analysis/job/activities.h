#pragma once

#include "analysis/job/lateness.h"

namespace rdmascope::job {

/// Notes when each member sent and was late, and joins what is too close to tell apart in a chart.
void add_activities(Job& job, const Island& island, const Lateness& lateness);

}  // namespace rdmascope::job
