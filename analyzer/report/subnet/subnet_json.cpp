#include "report/subnet/subnet_json.h"

#include <fmt/compile.h>

#include <functional>
#include <utility>

#include "report/json/json_report.h"
#include "report/subnet/inventory.h"
#include "report/subnet/timeline.h"
#include "rules/subnet_wording.h"

namespace rdmascope {
namespace {

Json guid_json(std::uint64_t guid) { return guid != 0 ? Json(guid_text(guid)) : Json(); }

/// Tables can hold tens of millions of entries, so they never become a Json tree.
void write_lft(const ForwardingTable& table, std::ostream& out) {
  constexpr std::size_t longest_entry = sizeof R"("65535":255,)";
  std::string text(longest_entry * smp::lft::block_size * table.blocks.size(), '\0');
  char* end = text.data();
  table.each_route([&](Lid lid, std::uint8_t port) {
    end = fmt::format_to(end, FMT_COMPILE("\"{}\":{},"), lid, port);
  });
  text.resize(std::max<std::ptrdiff_t>(end - text.data() - 1, 0));
  out << '{' << text << '}';
}

/// Writes all of an object that is not empty but its closing brace, so that members can follow.
std::ostream& write_unclosed(const Json& object, std::ostream& out) {
  const std::string text = json_text(object);
  return out << std::string_view{text}.substr(0, text.size() - 1);
}

Json node_json(const Node& node) {
  return {{"guid", guid_json(node.guid)},
          {"description", node.description},
          {"type", type_name(node.type)},
          {"lids", lids_of(node)},
          {"ports", node.port_count != 0 ? Json(node.port_count) : Json()}};
}

/// The manager that runs on a node: on the capturing one, or behind one of its LIDs.
const Manager* manager_on(const SubnetModel& model, NodeId id) {
  const Topology& topology = model.topology;
  for (const Manager& manager : model.managers) {
    if (manager.local ? id == topology.current(local_node)
                      : manager.lid != 0 && topology.holder_of(manager.lid).node == id) {
      return &manager;
    }
  }
  return nullptr;
}

void write_unidentified(const SubnetModel& model, NodeId id, std::ostream& out) {
  const Topology& topology = model.topology;
  const Node& node = topology.node(id);
  Json entry = node_json(node);
  entry["is_capturing_node"] = id == topology.current(local_node);
  const Manager* manager = manager_on(model, id);
  entry["runs_manager"] = manager != nullptr;
  entry["port_guid"] = guid_json(manager != nullptr ? manager->guid : 0);
  Json links = Json::array();
  for (const auto& [number, port] : node.ports) {
    if (port.peer && !port.is_down())
      links.push_back(
          Json::array({number, guid_json(topology.node(port.peer.node).guid), port.peer.number}));
  }
  entry["links"] = std::move(links);
  write_unclosed(entry, out);
  if (!node.table.blocks.empty()) write_lft(node.table, out << R"(,"lft":)");
  out << '}';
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

void write_subnet_json(const SubnetModel& model, Nanos start, NodeId only_switch,
                       const Json& extras, std::ostream& out) {
  const Topology& topology = model.topology;
  const Inventory inventory{topology};
  const auto member = [&](const std::string& key, const Json& value) {
    out << ',' << json_text(key) << ':' << json_text(value);
  };
  const auto each_node = [&](auto is_wanted, auto write) {
    const char* separator = "";
    for (const NodeId id : inventory.nodes) {
      if (!is_wanted(id)) continue;
      out << std::exchange(separator, ",");
      write(id);
    }
  };
  const auto has_guid = [&](NodeId id) { return topology.node(id).guid != 0; };

  out << R"({"nodes":[)";
  each_node(has_guid, [&](NodeId id) { out << json_text(node_json(topology.node(id))); });
  out << ']';
  member("links", links_json(topology, inventory.links));
  out << R"(,"lfts":{)";
  each_node(
      [&](NodeId id) {
        return has_guid(id) && !topology.node(id).table.blocks.empty() &&
               (only_switch == no_node || id == only_switch);
      },
      [&](NodeId id) {
        write_lft(topology.node(id).table,
                  out << json_text(guid_json(topology.node(id).guid)) << ':');
      });
  out << '}';
  member("lft_changes", lft_changes_json(model, only_switch));
  out << R"(,"unidentified_nodes":[)";
  each_node(std::not_fn(has_guid), [&](NodeId id) { write_unidentified(model, id, out); });
  out << ']';
  Json lost = Json::array();
  for (const NodeId id : inventory.lost) lost.push_back(node_json(topology.node(id)));
  member("lost_nodes", lost);
  member("down_links", links_json(topology, inventory.down_links));
  member("managers", managers_json(model));
  member("events", events_json(model, start));
  member("traffic", traffic_json(model));
  for (const auto& extra : extras.items()) member(extra.key(), extra.value());
  out << '}';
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
