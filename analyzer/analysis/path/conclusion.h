#pragma once

#include <optional>
#include <vector>

#include "analysis/path/segment_tally.h"
#include "model/path_facts.h"

namespace rdmascope {

/// Works out which way each host's packets ran, and which of the unmatched ones were lost.
/// `tallies` has one entry for each segment, unset where its points share no packet.
/// `admitted_drops` has one for each point: what its capturing tool says that it dropped.
PathFacts conclude_path(std::vector<PathPoint> points,
                        const std::vector<std::optional<SegmentTally>>& tallies,
                        const std::vector<std::uint64_t>& admitted_drops);

}  // namespace rdmascope
