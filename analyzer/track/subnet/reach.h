#pragma once

#include <vector>

#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// Sets Port::cut_off and Node::lost on what failed links have surely parted from the local node.
/// Returns a fault for each part that has LIDs.
std::vector<RouteFault> mark_cut_off(Topology& topology);

}  // namespace rdmascope
