// What the rules about a path have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// Calls `visit` for every crossing, and calls the rule inconclusive if a segment has none.
void for_each_crossing(const PathFacts& path, Verdicts& out,
                       const std::function<void(const Crossing&)>& visit);

/// "between a.pcap and b.pcap"
std::string place_of(const PathFacts& path, const Crossing& crossing);

/// A finding that cites `packets`, whose frames are those of the crossing's upstream point. With
/// `qps`, it names only the streams that use one of them.
Finding finding_at(const Facts& facts, const Verdicts& out, const Crossing& crossing,
                   const Sightings& packets, const std::vector<std::uint32_t>& qps = {});

}  // namespace rdmascope
