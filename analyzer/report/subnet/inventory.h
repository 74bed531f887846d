// Which nodes and links stand at the end of a capture, in the order that reports list them.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/subnet/topology.h"

namespace rdmascope {

struct Inventory {
  explicit Inventory(const Topology& topology);

  /// Within reach, and known by GUID or at least by LID. Switches first, then by LID.
  std::vector<NodeId> nodes;
  std::vector<NodeId> lost;
  /// Each once, the switch's end first.
  std::vector<std::pair<PortRef, PortRef>> links;
  std::vector<std::pair<PortRef, PortRef>> down_links;
};

/// "switch", "ca", "router" or "unknown".
std::string_view type_name(NodeType type);
/// Its whole LMC ranges, sorted.
std::vector<Lid> lids_of(const Node& node);
/// "4x EDR"; empty if neither end has reported it.
std::string rate_text(const Topology& topology, PortRef a, PortRef b);

}  // namespace rdmascope
