#include "track/subnet/routes.h"

#include <algorithm>
#include <map>
#include <set>

namespace rdmascope {
namespace {

/// What lies behind a port. It does not depend on the LID, so it is worked out once.
struct Exit {
  enum class To : std::uint8_t { unknown, nothing, next_switch, end_port };
  To to = To::unknown;
  LidRange lids;
  NodeId node = no_node;
  FrameNumber down_since = 0;
};

LidRange sure_lids(const Port& port) { return port.lids_in_doubt ? LidRange{} : port.lids; }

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

/// For an exit that does not lead to another switch.
RouteEnd end_at(const Exit& exit, Lid lid) {
  if (exit.to == Exit::To::nothing) return RouteEnd::dead_port;
  if (exit.to == Exit::To::unknown || exit.lids.base == 0) return RouteEnd::unknown;
  return exit.lids.contains(lid) ? RouteEnd::delivered : RouteEnd::wrong_node;
}

class RouteChecker {
 public:
  RouteChecker(const Topology& topology, bool tables_are_current)
      : topology_{topology},
        tables_are_current_{tables_are_current},
        switches_(topology.nodes.size()) {}

  std::vector<RouteFault> run() {
    std::map<std::uint16_t, std::vector<std::pair<NodeId, const ForwardingTable::Block*>>> by_block;
    for (NodeId id = 0; id < topology_.nodes.size(); ++id) {
      const Node& node = topology_.nodes[id];
      // With neither GUID nor LID it may be a stale copy of a switch that we know otherwise.
      if (node.table.blocks.empty() || node.lost || (node.guid == 0 && node.lid() == 0)) continue;
      prepare(id);
      for (const ForwardingTable::Block& block : node.table.blocks) {
        if (!block.in_doubt) by_block[block.number].emplace_back(id, &block);
      }
    }
    for (const auto& [number, members] : by_block) {
      for (const auto& [id, block] : members) switches_[id].block = block;
      for (std::uint32_t offset = 0; offset < smp::lft::block_size; ++offset) {
        if (!start_lid(number * smp::lft::block_size + offset)) continue;
        // Only hosts' traffic and the manager's must find a route: fat-tree and up/down routing
        // leave out some routes from and to spines.
        for (const auto& [id, block] : members) {
          if (to_switch_ ? switches_[id].serves_local : switches_[id].has_hosts) follow(id, true);
        }
        for (const auto& [id, block] : members) follow(id, false);
      }
      for (const auto& [id, block] : members) switches_[id].block = nullptr;
    }
    std::vector<RouteFault> faults;
    faults.reserve(faults_.size());
    for (auto& [key, fault] : faults_) faults.push_back(std::move(fault));
    return faults;
  }

 private:
  struct Switch {
    /// Into `exits_`, by port number.
    std::uint32_t first_exit = 0;
    std::uint16_t exit_count = 0;
    bool has_hosts = false;
    bool serves_local = false;
    const ForwardingTable* table = nullptr;
    /// The block of the LID in hand, if it is known.
    const ForwardingTable::Block* block = nullptr;
    /// The last walk that came by.
    std::uint64_t walk = 0;
  };

  void prepare(NodeId id) {
    const Node& node = topology_.nodes[id];
    Switch& state = switches_[id];
    const NodeId local = topology_.current(local_node);
    state.table = &node.table;
    state.serves_local = id == local;
    state.first_exit = exits_.size();
    state.exit_count = 1 + std::max<unsigned>(node.port_count,
                                              node.ports.empty() ? 0 : node.ports.rbegin()->first);
    for (unsigned number = 0; number < state.exit_count; ++number) {
      const Exit exit = exit_at(topology_, {id, static_cast<std::uint8_t>(number)});
      exits_.push_back(exit);
      if (number == 0 || exit.to != Exit::To::end_port) continue;
      state.serves_local |= exit.node == local;
      state.has_hosts |= exit.node == local || topology_.node(exit.node).type != NodeType::unknown;
    }
  }

  bool start_lid(Lid lid) {
    lid_ = lid;
    owner_ = topology_.holder_of(lid);
    const Port& port = topology_.port(owner_);
    if (!owner_ || port.cut_off || port.is_down() || port.lids_in_doubt) return false;
    // A node that only ever showed its LID may have been renumbered or removed since.
    owner_is_sure_ = topology_.node(owner_.node).guid != 0 || port.peer;
    to_switch_ = topology_.node(owner_.node).is_switch();
    first_walk_ = walk_ + 1;
    return true;
  }

  std::uint8_t port_of(const Switch& state) const {
    return state.table->port_in(*state.block, lid_);
  }

  Exit exit_of(NodeId id, std::uint8_t port) const {
    const Switch& state = switches_[id];
    return port < state.exit_count ? exits_[state.first_exit + port]
                                   : exit_at(topology_, {id, port});
  }

  /// Stops at a switch that an earlier walk for this LID has judged.
  void follow(NodeId id, bool must_arrive) {
    for (++walk_;;) {
      Switch& state = switches_[id];
      if (state.walk == walk_) return add_loop(id);
      if (state.block == nullptr || state.walk >= first_walk_) return;
      state.walk = walk_;
      const std::uint8_t port = port_of(state);
      if (port == smp::lft::no_route) {
        if (must_arrive && owner_is_sure_) add(RouteEnd::no_entry, {id, 0});
        return;
      }
      const Exit exit = exit_of(id, port);
      if (exit.to == Exit::To::next_switch) {
        id = exit.node;
        continue;
      }
      const RouteEnd end = end_at(exit, lid_);
      const bool may_be_rewritten = !tables_are_current_ && state.block->frame < exit.down_since &&
                                    topology_.port({id, port}).peer;
      if (end != RouteEnd::delivered && end != RouteEnd::unknown && !may_be_rewritten)
        add(end, {id, port});
      return;
    }
  }

  void add_loop(NodeId start) {
    std::vector<PortRef> cycle;
    for (NodeId id = start; cycle.empty() || id != start;) {
      cycle.push_back({id, port_of(switches_[id])});
      id = exit_of(id, cycle.back().number).node;
    }
    std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
    RouteFault& fault = add(RouteEnd::loop, cycle.front());
    if (!fault.cycle.empty()) return;
    for (const PortRef exit : cycle)
      fault.evidence = std::max(fault.evidence, switches_[exit.node].block->frame);
    fault.cycle = std::move(cycle);
  }

  RouteFault& add(RouteEnd kind, PortRef place) {
    RouteFault& fault = faults_[{kind, place}];
    if (fault.lids.empty()) {
      fault = {.kind = kind,
               .place = place,
               .owner = owner_,
               .evidence = switches_[place.node].block->frame};
    }
    fault.lids.push_back(lid_);
    return fault;
  }

  const Topology& topology_;
  bool tables_are_current_;
  /// By NodeId.
  std::vector<Switch> switches_;
  std::vector<Exit> exits_;
  std::map<std::pair<RouteEnd, PortRef>, RouteFault> faults_;
  Lid lid_ = 0;
  PortRef owner_;
  bool owner_is_sure_ = false;
  bool to_switch_ = false;
  std::uint64_t walk_ = 0;
  std::uint64_t first_walk_ = 0;
};

}  // namespace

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

std::vector<RouteFault> check_routes(const Topology& topology, bool tables_are_current) {
  return RouteChecker{topology, tables_are_current}.run();
}

}  // namespace rdmascope
