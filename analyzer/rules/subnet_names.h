// What findings and tables call the nodes, ports and managers of a subnet.
#pragma once

#include <cstdint>
#include <string>

#include "model/subnet/subnet_model.h"

namespace rdmascope {

/// Its description, or failing that its GUID, LID or route.
std::string node_name(const Topology& topology, NodeId id);
/// "leaf1 (LID 10)"
std::string label_of(const Topology& topology, NodeId id);
/// "leaf1 (LID 10) port 19"
std::string label_of(const Topology& topology, PortRef ref);
/// "node01 (LID 6)", or "LID 6".
std::string label_of_lid(const Topology& topology, Lid lid);
/// "mgmt01 (LID 1)", "LID 1" or a GUID.
std::string manager_label(const SubnetModel& model, ManagerId id);
/// "0x0002c90300a00010"
std::string guid_text(std::uint64_t guid);
/// "LID 6", or "LID 0xc001" outside the unicast range.
std::string lid_text(Lid lid);

}  // namespace rdmascope
