#pragma once

#include <vector>

#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// Finds the live LIDs that the tables fail to deliver. Each table entry is looked at once, so the
/// time follows the size of the tables and not the number of pairs of hosts.
/// `tables_are_current` says that no write can have escaped the capture.
std::vector<RouteFault> check_routes(const Topology& topology, bool tables_are_current);

}  // namespace rdmascope
