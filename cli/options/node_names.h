// Finds the nodes of a subnet that options name. Both throw InputError.
#pragma once

#include <string>

#include "model/subnet/topology.h"

namespace rdmascope {

/// The port that a LID, a GUID, a description or a description's first word names.
PortRef port_named(const Topology& topology, const std::string& word, const std::string& option);
/// A LID stands for itself, held or not: where the tables send a stray LID is worth asking.
Lid lid_named(const Topology& topology, const std::string& word);

}  // namespace rdmascope
