// A job's edges, and whom each of them waited for.
#pragma once

#include "analysis/job/graph.h"

namespace rdmascope::job {

/// Divides a link's time, transfer by transfer, so that none is counted twice.
void divide_waiting(Link& link, const Periods& gaps);
/// Sums the links between each two ranks.
void add_edges(Graph& graph);

}  // namespace rdmascope::job
