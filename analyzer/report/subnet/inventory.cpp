#include "report/subnet/inventory.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace rdmascope {

Inventory::Inventory(const Topology& topology) {
  std::vector<std::tuple<bool, Lid, NodeId>> order;
  for (NodeId id = 0; id < topology.nodes.size(); ++id) {
    const Node& node = topology.nodes[id];
    // A stand-in with no name of any kind may be a node that is listed already.
    if (node.guid != 0 || node.lid() != 0 ||
        (id == topology.current(local_node) && !node.ports.empty())) {
      order.emplace_back(!node.is_switch(), node.lid(), id);
    }
  }
  std::sort(order.begin(), order.end());
  std::vector<std::size_t> rank(topology.nodes.size(), SIZE_MAX);
  for (std::size_t place = 0; place < order.size(); ++place)
    rank[std::get<NodeId>(order[place])] = place;

  for (const auto& [is_end_node, lid, id] : order) {
    const Node& node = topology.nodes[id];
    (node.lost ? lost : nodes).push_back(id);
    for (const auto& [number, port] : node.ports) {
      const PortRef here{id, number};
      const PortRef peer = topology.current(port.peer);
      if (!peer || rank[peer.node] == SIZE_MAX ||
          std::pair{rank[peer.node], peer.number} < std::pair{rank[id], number})
        continue;
      if (port.is_down()) {
        down_links.emplace_back(here, peer);
      } else if (!node.lost && !topology.node(peer.node).lost) {
        links.emplace_back(here, peer);
      }
    }
  }
}

std::string_view type_name(NodeType type) {
  constexpr std::string_view names[] = {"unknown", "ca", "switch", "router"};
  return names[static_cast<int>(type)];
}

std::vector<Lid> lids_of(const Node& node) {
  std::vector<Lid> lids;
  for (const auto& [number, port] : node.ports) {
    if (port.cut_off && !node.lost) continue;
    if (port.lids.base != 0) lids.push_back(port.lids.base);
    for (std::uint32_t lid = port.lids.base + 1; lid < port.lids.end(); ++lid) lids.push_back(lid);
  }
  std::sort(lids.begin(), lids.end());
  return lids;
}

std::string rate_text(const Topology& topology, PortRef a, PortRef b) {
  const Port& port = topology.port(topology.port(a).width != 0 ? a : b);
  const std::string_view width = name_of(smp::port_info::width_names, port.width);
  const std::string_view speed =
      port.extended_speed2 != 0
          ? name_of(smp::port_info::extended_speed2_names, port.extended_speed2)
      : port.extended_speed != 0
          ? name_of(smp::port_info::extended_speed_names, port.extended_speed)
          : name_of(smp::port_info::speed_names, port.speed);
  return width.empty() || speed.empty() ? std::string{width} : fmt::format("{} {}", width, speed);
}

}  // namespace rdmascope
