#include "track/subnet/reach.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// The switches that working links join to `start`. Marks them in `visited`.
std::vector<NodeId> island_of(const Topology& topology, NodeId start, std::vector<bool>& visited) {
  std::vector<NodeId> island{start};
  visited[start] = true;
  for (std::size_t next = 0; next < island.size(); ++next) {
    for (const auto& [number, port] : topology.nodes[island[next]].ports) {
      if (!port.peer || port.is_down()) continue;
      const NodeId peer = topology.current(port.peer.node);
      if (visited[peer] || !topology.nodes[peer].is_switch()) continue;
      visited[peer] = true;
      island.push_back(peer);
    }
  }
  return island;
}

/// The near end of the last link by which the island was lost. None if the island may still have
/// a way in that the capture did not show, or has spoken since.
PortRef last_way_in(const Topology& topology, const std::vector<NodeId>& island) {
  PortRef way;
  FrameNumber closed = 0;
  FrameNumber heard = 0;
  for (const NodeId id : island) {
    const Node& node = topology.nodes[id];
    heard = std::max(heard, node.last_heard);
    unsigned accounted = 0;
    for (const auto& [number, port] : node.ports) {
      accounted += number != 0 && (port.peer || port.is_down()) ? 1 : 0;
      if (port.peer && port.down_since > closed) {
        closed = port.down_since;
        way = topology.current(port.peer);
      }
    }
    if (node.guid == 0 || accounted < node.port_count) return {};
  }
  return heard < closed ? way : PortRef{};
}

RouteFault cut_at(const Topology& topology, PortRef place) {
  return {.kind = RouteEnd::cut_off, .place = place, .evidence = topology.port(place).down_since};
}

void cut_off_port(Topology& topology, PortRef ref, RouteFault& fault) {
  Port& port = topology.node(ref.node).ports[ref.number];
  port.cut_off = true;
  for (std::uint32_t lid = port.lids.base; lid < port.lids.end(); ++lid) {
    if (fault.lids.empty()) fault.owner = ref;
    fault.lids.push_back(lid);
  }
}

RouteFault cut_off_island(Topology& topology, const std::vector<NodeId>& island, PortRef way) {
  RouteFault fault = cut_at(topology, way);
  for (const NodeId id : island) {
    topology.nodes[id].lost = true;
    for (const auto& [number, port] : topology.nodes[id].ports) {
      cut_off_port(topology, {id, number}, fault);
      if (port.peer && !port.is_down() && !topology.node(port.peer.node).is_switch()) {
        cut_off_port(topology, topology.current(port.peer), fault);
      }
    }
  }
  return fault;
}

}  // namespace

std::vector<RouteFault> mark_cut_off(Topology& topology) {
  for (Node& node : topology.nodes) {
    node.lost = false;
    for (auto& [number, port] : node.ports) {
      // An adapter whose cable now leads elsewhere stays cut off until it is found again.
      if (node.is_switch() || port.peer) port.cut_off = false;
    }
  }
  std::vector<RouteFault> faults;
  std::vector<bool> visited(topology.nodes.size());
  const NodeId local = topology.current(local_node);
  island_of(topology, local, visited);
  for (NodeId id = 0; id < topology.nodes.size(); ++id) {
    if (visited[id] || !topology.nodes[id].is_switch()) continue;
    const std::vector<NodeId> island = island_of(topology, id, visited);
    if (const PortRef way = last_way_in(topology, island))
      faults.push_back(cut_off_island(topology, island, way));
  }
  for (NodeId id = 0; id < topology.nodes.size(); ++id) {
    Node& node = topology.nodes[id];
    if (node.is_switch() || id == local) continue;
    bool any_cut = false;
    bool any_left = false;
    for (const auto& [number, port] : node.ports) {
      if (port.peer && port.is_down()) {
        faults.push_back(cut_at(topology, topology.current(port.peer)));
        cut_off_port(topology, {id, number}, faults.back());
      }
      any_cut |= port.cut_off;
      any_left |= !port.cut_off && !port.is_down() && (port.peer || port.lids.base != 0);
    }
    node.lost = any_cut && !any_left;
  }
  for (RouteFault& fault : faults) {
    // A LID that has passed to another port is not lost with this one.
    std::erase_if(fault.lids,
                  [&](Lid lid) { return !topology.port(topology.holder_of(lid)).cut_off; });
    std::sort(fault.lids.begin(), fault.lids.end());
  }
  std::erase_if(faults, [](const RouteFault& fault) { return fault.lids.empty(); });
  return faults;
}

}  // namespace rdmascope
