#pragma once

#include <vector>

#include "model/facts.h"
#include "model/finding.h"

namespace rdmascope {

/// Says of each `outage` and `no-response` on native InfiniBand what repaired the path: the subnet
/// manager, the fabric by itself, or nothing.
void add_failover_verdicts(const Facts& facts, std::vector<Finding>& findings);

}  // namespace rdmascope
