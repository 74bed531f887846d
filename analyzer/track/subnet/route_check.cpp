#include "track/subnet/route_check.h"

#include <algorithm>
#include <map>

#include "base/prefetch.h"
#include "model/subnet/routes.h"

namespace rdmascope {
namespace {

/// Works on one block of LIDs at a time. It first copies out where each switch sends each of them,
/// so that the walks for one LID read one small row and not every switch's table.
class RouteChecker {
 public:
  RouteChecker(const Topology& topology, bool tables_are_current)
      : topology_{topology},
        tables_are_current_{tables_are_current},
        index_of_(topology.nodes.size(), harmless) {}

  std::vector<RouteFault> run() {
    std::map<std::uint16_t, std::vector<Member>> by_block;
    for (NodeId id = 0; id < topology_.nodes.size(); ++id) {
      const Node& node = topology_.nodes[id];
      // With neither GUID nor LID it may be a stale copy of a switch that we know otherwise.
      if (node.table.blocks.empty() || node.lost || (node.guid == 0 && node.lid() == 0)) continue;
      index_of_[id] = switches_.size();
      for (const ForwardingTable::Block& block : node.table.blocks) {
        if (!block.in_doubt) by_block[block.number].push_back({index_of_[id], &block});
      }
      switches_.push_back({id, &node.table});
    }
    for (Switch& each : switches_) list_exits(each);
    walks_.resize(switches_.size());
    hops_.resize(smp::lft::block_size * switches_.size(), harmless);
    std::span<const Member> before;
    for (const auto& [number, members] : by_block) {
      if (members.size() != switches_.size()) forget(before);
      check_block(number, members);
      before = members;
    }

    std::vector<RouteFault> faults;
    faults.reserve(faults_.size());
    for (auto& [key, fault] : faults_) faults.push_back(std::move(fault));
    return faults;
  }

 private:
  /// Where a switch sends a LID: an index into `switches_`, or one of these two.
  using Hop = std::uint32_t;
  /// To a switch whose table is unknown, or from one.
  static constexpr Hop harmless = ~Hop{0};
  /// Anywhere else, which judge_end() looks at.
  static constexpr Hop way_ends = harmless - 1;

  struct Member {
    Hop index;
    const ForwardingTable::Block* block;
  };
  struct Switch {
    NodeId id;
    const ForwardingTable* table;
    bool has_hosts = false;
    bool serves_local = false;
    /// The block in hand, if it is known.
    const ForwardingTable::Block* block = nullptr;
    /// By port.
    std::vector<Hop> exits;
  };

  void list_exits(Switch& state) const {
    const Node& node = topology_.nodes[state.id];
    const NodeId local = topology_.current(local_node);
    state.serves_local = state.id == local;
    const unsigned last =
        std::max<unsigned>(node.port_count, node.ports.empty() ? 0 : node.ports.highest());
    for (unsigned number = 0; number <= last; ++number) {
      const Exit exit = exit_at(topology_, {state.id, static_cast<std::uint8_t>(number)});
      const bool goes_on = exit.to == Exit::To::next_switch && number != smp::lft::no_route;
      state.exits.push_back(goes_on ? index_of_[exit.node] : way_ends);
      if (number == 0 || exit.to != Exit::To::end_port) continue;
      state.serves_local |= exit.node == local;
      state.has_hosts |= exit.node == local || topology_.node(exit.node).type != NodeType::unknown;
    }
  }

  Hop* row_of(std::uint32_t lid) { return &hops_[lid % smp::lft::block_size * switches_.size()]; }

  void forget(std::span<const Member> members) {
    for (std::uint32_t lid = 0; lid < smp::lft::block_size; ++lid) {
      for (const Member& member : members) row_of(lid)[member.index] = harmless;
    }
  }

  void check_block(std::uint16_t number, const std::vector<Member>& members) {
    const std::uint32_t first_lid = number * smp::lft::block_size;
    const std::uint32_t end_lid = first_lid + smp::lft::block_size;
    std::vector<Hop> with_hosts;
    std::vector<Hop> serving_local;
    for (const Member& member : members) prefetch<2 * cache_line>(member.block);
    for (const auto& [index, block] : members) {
      Switch& state = switches_[index];
      state.block = block;
      if (state.has_hosts) with_hosts.push_back(index);
      if (state.serves_local) serving_local.push_back(index);
      const std::span<const Hop> exits = state.exits;
      for (std::uint32_t lid = first_lid; lid < end_lid; ++lid) {
        const std::uint8_t port = state.table->port_in(*block, lid);
        row_of(lid)[index] = port < exits.size() ? exits[port] : way_ends;
      }
    }
    for (std::uint32_t lid = first_lid; lid < end_lid; ++lid) {
      if (!start_lid(lid)) continue;
      const Hop* row = row_of(lid);
      // Only hosts' traffic and the manager's must find a route: fat-tree and up/down routing
      // leave out some routes from and to spines.
      for (const Hop index : to_switch_ ? serving_local : with_hosts) follow(row, index, true);
      for (const Member& member : members) follow(row, member.index, false);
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

  /// Stops at a switch that an earlier walk for this LID has judged.
  void follow(const Hop* row, Hop at, bool must_arrive) {
    const std::uint64_t walk = ++walk_;
    while (walks_[at] < first_walk_) {
      walks_[at] = walk;
      if (row[at] == harmless) return;
      if (row[at] == way_ends) return judge_end(switches_[at], must_arrive);
      at = row[at];
    }
    if (walks_[at] == walk) add_loop(row, at);
  }

  void judge_end(const Switch& state, bool must_arrive) {
    const PortRef place{state.id, port_of(state)};
    if (place.number == smp::lft::no_route) {
      if (must_arrive && owner_is_sure_) add(RouteEnd::no_entry, {state.id, 0});
      return;
    }
    const Exit exit = exit_at(topology_, place);
    const RouteEnd end = end_at(exit, lid_);
    const bool may_be_rewritten =
        !tables_are_current_ && state.block->frame < exit.down_since && topology_.port(place).peer;
    if (end != RouteEnd::delivered && end != RouteEnd::unknown && !may_be_rewritten)
      add(end, place);
  }

  void add_loop(const Hop* row, Hop start) {
    std::vector<PortRef> cycle;
    for (Hop at = start; cycle.empty() || at != start; at = row[at])
      cycle.push_back({switches_[at].id, port_of(switches_[at])});
    std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
    RouteFault& fault = add(RouteEnd::loop, cycle.front());
    if (!fault.cycle.empty()) return;
    for (const PortRef exit : cycle) fault.evidence = std::max(fault.evidence, frame_at(exit));
    fault.cycle = std::move(cycle);
  }

  FrameNumber frame_at(PortRef place) const {
    return switches_[index_of_[place.node]].block->frame;
  }

  RouteFault& add(RouteEnd kind, PortRef place) {
    RouteFault& fault = faults_[{kind, place}];
    if (fault.lids.empty())
      fault = {.kind = kind, .place = place, .owner = owner_, .evidence = frame_at(place)};
    fault.lids.push_back(lid_);
    return fault;
  }

  const Topology& topology_;
  bool tables_are_current_;
  /// By NodeId.
  std::vector<Hop> index_of_;
  std::vector<Switch> switches_;
  /// Beside each switch, the last walk that came by.
  std::vector<std::uint64_t> walks_;
  /// A row for each LID of the block in hand, with an entry for each switch.
  std::vector<Hop> hops_;
  std::map<std::pair<RouteEnd, PortRef>, RouteFault> faults_;
  Lid lid_ = 0;
  PortRef owner_;
  bool owner_is_sure_ = false;
  bool to_switch_ = false;
  std::uint64_t walk_ = 0;
  std::uint64_t first_walk_ = 0;
};

}  // namespace

std::vector<RouteFault> check_routes(const Topology& topology, bool tables_are_current) {
  return RouteChecker{topology, tables_are_current}.run();
}

}  // namespace rdmascope
