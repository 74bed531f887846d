#include "model/subnet/routes.h"

#include <set>

namespace rdmascope {
namespace {

LidRange sure_lids(const Port& port) { return port.lids_in_doubt ? LidRange{} : port.lids; }

}  // namespace

Exit exit_at(const Topology& topology, PortRef ref) {
  const Node& node = topology.node(ref.node);
  const Port& port = topology.port(ref);
  if (ref.number == 0) return {Exit::To::end_port, sure_lids(port), ref.node};
  if (port.is_down() || (node.guid != 0 && ref.number > node.port_count)) {
    return {.to = Exit::To::nothing, .down_since = port.down_since};
  }
  const PortRef peer = topology.current(port.peer);
  if (!peer) return {};
  if (topology.node(peer.node).is_switch()) return {Exit::To::next_switch, {}, peer.node};
  return {Exit::To::end_port, sure_lids(topology.port(peer)), peer.node};
}

RouteEnd end_at(const Exit& exit, Lid lid) {
  if (exit.to == Exit::To::nothing) return RouteEnd::dead_port;
  if (exit.to == Exit::To::unknown || exit.lids.base == 0) return RouteEnd::unknown;
  return exit.lids.contains(lid) ? RouteEnd::delivered : RouteEnd::wrong_node;
}

Route trace_route(const Topology& topology, PortRef source, Lid destination) {
  Route route{.last = topology.current(source.node)};
  if (topology.port(source).lids.contains(destination)) {
    route.end = RouteEnd::delivered;
    return route;
  }
  for (std::set<NodeId> passed; passed.insert(route.last).second;) {
    const Node& node = topology.node(route.last);
    std::uint8_t port = source.number;
    if (node.is_switch()) {
      const ForwardingTable::Block* block = node.table.block_of(destination);
      if (block == nullptr) return route;
      port = node.table.port_in(*block, destination);
      if (port == smp::lft::no_route) {
        route.end = RouteEnd::no_entry;
        return route;
      }
    } else if (port == 0) {
      return route;
    }
    if (port != 0) route.exits.push_back({route.last, port});
    const Exit exit = exit_at(topology, {route.last, port});
    if (exit.node != no_node) route.last = exit.node;
    if (exit.to != Exit::To::next_switch) {
      route.end = end_at(exit, destination);
      return route;
    }
  }
  route.end = RouteEnd::loop;
  return route;
}

}  // namespace rdmascope
