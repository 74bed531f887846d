// Picks out the slow parties: by the lengths of their pauses, or by how long they pause alone.
#pragma once

#include <span>
#include <vector>

#include "analysis/job/lateness.h"

namespace rdmascope::job {

/// A party that stands out, with the ends of its pauses by which it does, the longest first.
struct LateParty {
  std::size_t party = 0;
  std::vector<Pause> delays;
};

/// Those on one of `all` the job's islands. Needs the islands' delays.
std::vector<LateParty> find_late_parties(const Graph& graph, const Lateness& lateness,
                                         std::span<const Lateness> all);

/// The party out of view for which those in view wait most, if they wait often.
std::vector<LateParty> awaited_out_of_view(const Lateness& lateness);

}  // namespace rdmascope::job
