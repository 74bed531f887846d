#pragma once

#include <string_view>
#include <vector>

#include "rules/rule.h"

namespace rdmascope::incidents {

/// The findings of one rule about single pairs of hosts.
using PairFindings = std::vector<const Finding*>;

std::uint64_t events_in(const PairFindings& parts);
/// The one that its rule would rank first.
const Finding& worst_of(const PairFindings& parts);
/// One finding for all, with the words of the worst. Each part becomes one of its cases, by which
/// waivers and baselines still know it. `identity` goes into its key.
Finding merged_finding(const PairFindings& parts, const Rule& rule, std::string_view identity,
                       const Verdicts& out);

}  // namespace rdmascope::incidents
