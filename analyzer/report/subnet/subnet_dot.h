#pragma once

#include <ostream>
#include <span>

#include "model/subnet/topology.h"

namespace rdmascope {

/// A Graphviz graph. What is down or cut off is red and dashed, and the links that leave by
/// `route` are bold.
void write_subnet_dot(const Topology& topology, std::span<const PortRef> route, std::ostream& out);

}  // namespace rdmascope
