#pragma once

#include <vector>

#include "rules/finding.h"
#include "track/facts.h"

namespace rdmascope {

/// Says of each `outage` and `no-response` on native InfiniBand what repaired the path: the subnet
/// manager, the fabric by itself, or nothing.
void add_failover_verdicts(const Facts& facts, std::vector<Finding>& findings);

}  // namespace rdmascope
