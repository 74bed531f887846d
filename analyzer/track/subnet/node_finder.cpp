#include "track/subnet/node_finder.h"

#include <utility>
#include <vector>

namespace rdmascope {
namespace {

void merge_tables(ForwardingTable& kept, const ForwardingTable& other) {
  if (kept.top == 0) kept.top = other.top;
  for (const ForwardingTable::Block& block : other.blocks) {
    const std::size_t place = kept.place_of(block.number);
    if (!kept.has(block.number, place)) {
      kept.blocks.insert(kept.blocks.begin() + static_cast<std::ptrdiff_t>(place), block);
    } else if (block.frame > kept.blocks[place].frame) {
      kept.blocks[place] = block;
    }
  }
}

}  // namespace

std::optional<NodeFinder::Way> NodeFinder::way_of(const Datagram& datagram, bool inbound) {
  const Lid far_lid = datagram.is_response() ? datagram.slid() : datagram.dlid();
  if (!datagram.is_directed()) {
    return is_unicast(far_lid) ? std::optional{Way{far_lid, {}}} : std::nullopt;
  }
  const std::optional<DirectedRoute> route = datagram.route();
  if (!route) return std::nullopt;
  const std::uint8_t* header = datagram.at(0, smp::data_at);
  if (const Lid last = read<smp::directed::dlid>(header); is_unicast(last)) return Way{last, {}};
  if (inbound) {
    // The hops before the tap start at another node, so they mean nothing from here.
    const auto rest = [&](Bytes ports) {
      return ports.subspan(std::min<std::size_t>(datagram.hop_pointer(), ports.size()));
    };
    return Way{0, {rest(route->exits), rest(route->entries)}};
  }
  const bool starts_lid_routed =
      is_unicast(read<smp::directed::slid>(header)) && is_unicast(far_lid);
  return Way{starts_lid_routed ? far_lid : Lid{0}, *route};
}

NodeId NodeFinder::add_node(Moment moment) {
  if (!has_room(topology_.nodes, output_, moment, node_limit)) return no_node;
  topology_.nodes.emplace_back();
  return topology_.nodes.size() - 1;
}

NodeId NodeFinder::node_at(Lid lid, Moment moment) {
  NodeId found = no_node;
  for (const PortRef holder : topology_.holders_of(lid)) {
    if (topology_.port(holder).is_down() || topology_.port(holder).cut_off) continue;
    // Either of two ports with one LID may have answered.
    if (found != no_node) return no_node;
    found = holder.node;
  }
  if (found != no_node) return found;
  if (const PortRef holder = topology_.holder_of(lid)) return holder.node;
  const NodeId id = add_node(moment);
  if (id != no_node) lids_.correct({id, 0}, {lid, 0});
  return id;
}

NodeFinder::Arrival NodeFinder::responder(const Datagram& response, bool inbound) {
  const std::optional<Way> way = way_of(response, inbound);
  if (!way) return {};
  const DirectedRoute& route = way->route;
  Arrival arrival{
      way->start == 0 ? topology_.current(local_node) : node_at(way->start, response.moment()), {}};
  for (std::size_t hop = 0; hop < route.exits.size() && arrival.node != no_node; ++hop) {
    if (route.exits[hop] == 0) return {};
    if (hop != 0) mark_as_switch(arrival.node);
    arrival.through = {arrival.node, route.exits[hop]};
    arrival.node = topology_.peer_of(arrival.through).node;
    if (arrival.node != no_node) continue;
    arrival.node = add_node(response.moment());
    if (arrival.node == no_node) break;
    topology_.nodes[arrival.node].route = route_text(route.exits.first(hop + 1));
    connect(arrival.through,
            {arrival.node, route.entries.empty() ? std::uint8_t{0} : route.entries[hop]});
  }
  return arrival;
}

NodeId NodeFinder::addressee(const Datagram& request, bool inbound) const {
  const std::optional<Way> way = way_of(request, inbound);
  if (!way) return no_node;
  NodeId id =
      way->start == 0 ? topology_.current(local_node) : topology_.holder_of(way->start).node;
  for (const std::uint8_t exit : way->route.exits) id = topology_.peer_of({id, exit}).node;
  return id;
}

void NodeFinder::mark_as_switch(NodeId id) {
  Node& node = topology_.node(id);
  if (node.type != NodeType::unknown) return;
  node.type = NodeType::switch_node;
  move_lids(topology_.current(id), {topology_.current(id), 0});
}

PortRef NodeFinder::identify(Arrival arrival, const std::uint8_t* node_info, Moment moment) {
  const std::uint64_t guid = read<smp::node_info::node_guid>(node_info);
  const auto type = NodeType{read<smp::node_info::type>(node_info)};
  if (guid == 0 || type == NodeType::unknown || type > NodeType::router) return {};

  const bool stand_in = arrival.node != no_node && topology_.node(arrival.node).guid == 0;
  const auto known = topology_.by_guid.find(guid);
  const NodeId id = known != topology_.by_guid.end() ? known->second
                    : stand_in                       ? arrival.node
                                                     : add_node(moment);
  if (id == no_node) return {};
  topology_.by_guid[guid] = id;
  Node& node = topology_.nodes[id];
  const bool is_new = node.guid == 0;
  node.guid = guid;
  node.type = type;
  node.port_count = read<smp::node_info::ports>(node_info);
  node.route = {};

  const std::uint8_t entry = read<smp::node_info::local_port>(node_info);
  const PortRef addressed{id, node.is_switch() ? std::uint8_t{0} : entry};
  if (stand_in && arrival.node != id) merge(arrival.node, id);
  if (is_new) move_lids(id, addressed);
  if (arrival.through) connect(topology_.current(arrival.through), {id, entry});
  return addressed;
}

void NodeFinder::unplug(PortRef ref) {
  const PortRef peer = topology_.peer_of(ref);
  if (!peer || topology_.peer_of(peer) != ref) return;
  // Its cable now leads elsewhere, so whatever was there has gone, or moved.
  Port& left = topology_.node(peer.node).ports[peer.number];
  left.peer = {};
  left.state = PortState::unknown;
  left.cut_off = !topology_.node(peer.node).is_switch();
}

void NodeFinder::connect(PortRef from, PortRef to) {
  if (const PortRef other = topology_.peer_of(to);
      to.number != 0 && other && other.node != from.node) {
    // A cable has two ends.
    if (other.number == from.number && could_be_same(other.node, from.node))
      merge(other.node, from.node);
  }
  from = topology_.current(from);
  to = topology_.current(to);
  if (topology_.peer_of(from) != to) unplug(from);
  topology_.nodes[from.node].ports[from.number].peer = to;
  if (to.number == 0) return;
  if (topology_.peer_of(to) != from) unplug(to);
  Port& entry = topology_.nodes[to.node].ports[to.number];
  entry.peer = from;
  entry.cut_off = false;
}

bool NodeFinder::could_be_same(NodeId a, NodeId b) const {
  const Node& first = topology_.node(a);
  const Node& other = topology_.node(b);
  const bool types_known = first.type != NodeType::unknown && other.type != NodeType::unknown;
  return &first != &other && (first.guid == 0 || other.guid == 0) &&
         (!types_known || first.type == other.type);
}

PortRef NodeFinder::merge_namesakes(PortRef ref, Lid lid) {
  for (const PortRef holder : topology_.holders_of(lid)) {
    if (!could_be_same(holder.node, ref.node)) continue;
    const PortRef near = topology_.peer_of(ref);
    const PortRef far = topology_.peer_of(holder);
    const bool cabled_apart = near && far &&
                              (near.number != far.number ||
                               (near.node != far.node && !could_be_same(near.node, far.node)));
    // A port that holds a LID and has a cable is no switch's.
    const bool kinds_differ = (near && topology_.node(holder.node).is_switch()) ||
                              (far && topology_.node(ref.node).is_switch());
    if (cabled_apart || kinds_differ) continue;
    if (holder.number == 0 && topology_.node(holder.node).guid == 0) lids_.correct(holder, {});
    merge(holder.node, ref.node);
    break;
  }
  return topology_.current(ref);
}

void NodeFinder::move_lids(NodeId from, PortRef to) {
  const bool to_switch = topology_.nodes[to.node].is_switch();
  for (auto& [number, port] : topology_.nodes[from].ports) {
    const PortRef source{from, number};
    const PortRef target{to.node, to_switch || number == 0 ? to.number : number};
    const LidRange lids = port.lids;
    if (lids.base == 0 || source == target) continue;
    lids_.correct(source, {});
    const Node& heir = topology_.nodes[to.node];
    const bool has_one =
        target.number == 0 ? heir.lid() != 0 : topology_.port(target).lids.base != 0;
    if (!has_one) lids_.correct(target, lids);
  }
}

void NodeFinder::merge(NodeId a, NodeId b) {
  std::vector<std::pair<NodeId, NodeId>> same{{a, b}};
  while (!same.empty()) {
    NodeId gone_id = topology_.current(same.back().first);
    NodeId kept_id = topology_.current(same.back().second);
    same.pop_back();
    if (!could_be_same(gone_id, kept_id)) continue;
    // Between stand-ins the older stays, so that chains of `same_as` do not grow at their head.
    const bool both_stand_ins =
        topology_.nodes[gone_id].guid == 0 && topology_.nodes[kept_id].guid == 0;
    if (both_stand_ins ? gone_id < kept_id : topology_.nodes[gone_id].guid != 0)
      std::swap(gone_id, kept_id);
    Node& gone = topology_.nodes[gone_id];
    Node& kept = topology_.nodes[kept_id];

    if (kept.type == NodeType::unknown) kept.type = gone.type;
    if (kept.description.empty()) kept.description = gone.description;
    kept.last_heard = std::max(kept.last_heard, gone.last_heard);
    merge_tables(kept.table, gone.table);
    for (const auto& [number, port] : gone.ports) {
      const bool added = kept.ports.find(number) == nullptr;
      Port& into = kept.ports[number];
      if (added) {
        into = port;
        into.lids = {};
      } else if (!into.peer) {
        into.peer = port.peer;
      } else if (port.peer) {
        same.emplace_back(port.peer.node, into.peer.node);
      }
    }
    move_lids(gone_id, {kept_id, 0});
    gone = {.same_as = kept_id};
  }
}

}  // namespace rdmascope
