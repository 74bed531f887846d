#include "report/subnet/subnet_json.h"

#include "report/subnet/inventory.h"
#include "report/subnet/timeline.h"
#include "rules/subnet_wording.h"

namespace rdmascope {
namespace {

/// For a key that is known to be new: the usual insertion first compares it with every other.
void append_member(Json& object, std::string key, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value));
}

/// Growing an object copies its members, keys being const, so large ones are sized first.
Json object_with_room(std::size_t members) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(members);
  return object;
}

Json guid_json(std::uint64_t guid) { return guid != 0 ? Json(guid_text(guid)) : Json(); }

Json lft_json(const ForwardingTable& table) {
  std::size_t routes = 0;
  table.each_route([&](Lid, std::uint8_t) { ++routes; });
  Json object = object_with_room(routes);
  table.each_route(
      [&](Lid lid, std::uint8_t port) { append_member(object, std::to_string(lid), port); });
  return object;
}

Json node_json(const Node& node) {
  return {{"guid", guid_json(node.guid)},
          {"description", node.description},
          {"type", type_name(node.type)},
          {"lids", lids_of(node)},
          {"ports", node.port_count != 0 ? Json(node.port_count) : Json()}};
}

Json unidentified_json(const Topology& topology, NodeId id) {
  const Node& node = topology.node(id);
  Json entry = node_json(node);
  entry["is_capturing_node"] = id == topology.current(local_node);
  Json links = Json::array();
  for (const auto& [number, port] : node.ports) {
    if (port.peer && !port.is_down())
      links.push_back(
          Json::array({number, guid_json(topology.node(port.peer.node).guid), port.peer.number}));
  }
  entry["links"] = std::move(links);
  if (!node.table.blocks.empty()) entry["lft"] = lft_json(node.table);
  return entry;
}

Json links_json(const Topology& topology, const std::vector<std::pair<PortRef, PortRef>>& links) {
  Json list = Json::array();
  for (const auto& [a, b] : links) {
    const std::uint64_t a_guid = topology.node(a.node).guid;
    const std::uint64_t b_guid = topology.node(b.node).guid;
    if (a_guid != 0 && b_guid != 0)
      list.push_back(Json::array({guid_text(a_guid), a.number, guid_text(b_guid), b.number}));
  }
  return list;
}

Json lft_changes_json(const SubnetModel& model, NodeId only_switch) {
  Json list = Json::array();
  for (const TableChange& change : model.table_changes) {
    const NodeId id = model.topology.current(change.node);
    const std::uint64_t guid = model.topology.node(id).guid;
    if (guid == 0 || (only_switch != no_node && id != only_switch)) continue;
    list.push_back({{"switch", guid_text(guid)},
                    {"lid", change.lid},
                    {"from_port", exit_json(change.from)},
                    {"to_port", exit_json(change.to)},
                    {"frame", change.frame}});
  }
  return list;
}

Json managers_json(const SubnetModel& model) {
  Json list = Json::array();
  for (ManagerId id = 0; id < model.managers.size(); ++id) {
    const Manager& manager = model.managers[id];
    const bool silent = model.lasting_loss() != nullptr && model.lasting_loss()->manager == id;
    list.push_back({{"lid", manager.lid != 0 ? Json(manager.lid) : Json()},
                    {"port_guid", guid_json(manager.guid)},
                    {"state", silent ? "silent" : manager_state_name(manager.state)},
                    {"priority", manager.priority ? Json(*manager.priority) : Json()}});
  }
  return list;
}

Json events_json(const SubnetModel& model, Nanos start) {
  Json list = Json::array();
  for (const SubnetEvent& event : subnet_timeline(model)) {
    list.push_back({{"frame", event.moment.frame},
                    {"time_s", to_seconds(event.moment.time - start)},
                    {"kind", event.kind},
                    {"text", event.text}});
  }
  return list;
}

Json traffic_json(const SubnetModel& model) {
  Json list = Json::array();
  for (const auto& [topic, counts] : model.traffic) {
    list.push_back({{"topic", topic.name()},
                    {"vendor", topic.is_vendor_specific()},
                    {"packets", counts.packets},
                    {"requests", counts.requests},
                    {"repeats", counts.repeats},
                    {"answered", counts.answered},
                    {"refused", counts.refused}});
  }
  return list;
}

}  // namespace

Json subnet_json(const SubnetModel& model, Nanos start, NodeId only_switch) {
  const Topology& topology = model.topology;
  const Inventory inventory{topology};
  Json nodes = Json::array();
  Json unidentified = Json::array();
  Json lost = Json::array();
  Json lfts = object_with_room(inventory.nodes.size());
  for (const NodeId id : inventory.nodes) {
    const Node& node = topology.node(id);
    if (node.guid == 0) {
      unidentified.push_back(unidentified_json(topology, id));
      continue;
    }
    nodes.push_back(node_json(node));
    if (!node.table.blocks.empty() && (only_switch == no_node || id == only_switch))
      append_member(lfts, guid_text(node.guid), lft_json(node.table));
  }
  for (const NodeId id : inventory.lost) lost.push_back(node_json(topology.node(id)));

  Json subnet = object_with_room(11);
  subnet["nodes"] = std::move(nodes);
  subnet["links"] = links_json(topology, inventory.links);
  subnet["lfts"] = std::move(lfts);
  subnet["lft_changes"] = lft_changes_json(model, only_switch);
  subnet["unidentified_nodes"] = std::move(unidentified);
  subnet["lost_nodes"] = std::move(lost);
  subnet["down_links"] = links_json(topology, inventory.down_links);
  subnet["managers"] = managers_json(model);
  subnet["events"] = events_json(model, start);
  subnet["traffic"] = traffic_json(model);
  return subnet;
}

Json route_json(const Topology& topology, const Route& route, Lid from, Lid to) {
  constexpr const char* ends[] = {"delivered",  "unknown", "no-entry", "dead-port",
                                  "wrong-node", "loop",    "cut-off"};
  Json hops = Json::array();
  for (const PortRef exit : route.exits)
    hops.push_back(
        {{"from", port_json(topology, exit)}, {"to", port_json(topology, topology.peer_of(exit))}});
  return {{"slid", from},
          {"dlid", to},
          {"end", ends[static_cast<int>(route.end)]},
          {"hops", std::move(hops)}};
}

}  // namespace rdmascope
