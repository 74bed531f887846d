// One finding for an incident, however many pairs of hosts it strikes.
#pragma once

#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// Replaces the findings from `first` on, which are of `rule`, as its Grouping says.
void group_into_incidents(std::vector<Finding>& findings, std::size_t first, const Rule& rule,
                          const Facts& facts, const HostNames& names, const Verdicts& out);

}  // namespace rdmascope
