#include "report/subnet/subnet_tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/subnet/inventory.h"
#include "report/subnet/timeline.h"
#include "rules/subnet_wording.h"
#include "wire/management/vendor.h"

namespace rdmascope {
namespace {

using Cells = std::vector<std::string>;

template <typename Items, typename MakeRow>
Table table_of(std::string title, Cells columns, const Items& items, std::size_t most_rows,
               MakeRow make_row) {
  if (items.size() > most_rows)
    title += fmt::format(" (the first {} of {})", grouped(most_rows), grouped(items.size()));
  Table table{std::move(title), std::move(columns)};
  for (const auto& item : items) {
    if (table.rows.size() == most_rows) break;
    table.rows.push_back(make_row(item));
  }
  return table;
}

std::string number_or_blank(unsigned number) { return number != 0 ? fmt::to_string(number) : ""; }

std::string lid_cell(const Node& node) {
  Cells ranges;
  for (const auto& [number, port] : node.ports) {
    const LidRange lids = port.lids;
    if (lids.base == 0) continue;
    ranges.push_back(lids.end() > lids.base + 1U ? fmt::format("{}-{}", lids.base, lids.end() - 1)
                                                 : lid_text(lids.base).substr(4));
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

Table node_table(const Topology& topology, const Inventory& inventory, std::size_t most_rows) {
  std::vector<NodeId> ids = inventory.lost;
  ids.insert(ids.end(), inventory.nodes.begin(), inventory.nodes.end());
  return table_of("Subnet nodes", {"Node", "Type", "LID", "Ports", "GUID", "Note"}, ids, most_rows,
                  [&](NodeId id) -> Cells {
                    const Node& node = topology.node(id);
                    const char* note =
                        node.lost        ? "cut off"
                        : node.guid != 0 ? ""
                        : id == topology.current(local_node)
                            ? "its node GUID does not cross its own link; ibstat there gives it"
                            : "never gave its GUID";
                    return {node_name(topology, id),
                            std::string{type_name(node.type)},
                            lid_cell(node),
                            number_or_blank(node.port_count),
                            node.guid != 0 ? guid_text(node.guid) : "",
                            note};
                  });
}

Table link_table(const Topology& topology, const Inventory& inventory, std::size_t most_rows) {
  auto links = inventory.down_links;
  links.insert(links.end(), inventory.links.begin(), inventory.links.end());
  return table_of("Subnet links", {"Node", "Port", "Peer", "Port", "Rate", "State"}, links,
                  most_rows, [&](const auto& link) -> Cells {
                    const Port& port = topology.port(link.first);
                    const PortState state = port.state != PortState::unknown
                                                ? port.state
                                                : topology.port(link.second).state;
                    const std::string_view name = port.is_down() ? "Down"
                                                  : state == PortState::unknown
                                                      ? "up"
                                                      : name_of(smp::port_info::state_names,
                                                                static_cast<std::uint8_t>(state));
                    return {node_name(topology, link.first.node),
                            fmt::to_string(link.first.number),
                            node_name(topology, link.second.node),
                            number_or_blank(link.second.number),
                            port.is_down() ? "" : rate_text(topology, link.first, link.second),
                            std::string{name}};
                  });
}

Table manager_table(const SubnetModel& model) {
  Table table{"Subnet managers", {"Manager", "State", "Priority", "Port GUID"}};
  for (ManagerId id = 0; id < model.managers.size(); ++id) {
    const Manager& manager = model.managers[id];
    const bool silent = model.lasting_loss() != nullptr && model.lasting_loss()->manager == id;
    table.rows.push_back({manager_label(model, id),
                          std::string{silent ? "silent" : manager_state_name(manager.state)},
                          manager.priority ? fmt::to_string(*manager.priority) : "",
                          manager.guid != 0 ? guid_text(manager.guid) : ""});
  }
  return table;
}

Table traffic_table(const SubnetModel& model, std::size_t most_rows) {
  return table_of(
      "Management traffic", {"Topic", "Packets", "Requests", "Repeats", "Answered", "Refused"},
      model.traffic, most_rows, [](const auto& entry) -> Cells {
        const MadCounts& counts = entry.second;
        return {entry.first.name(),      grouped(counts.packets),  grouped(counts.requests),
                grouped(counts.repeats), grouped(counts.answered), grouped(counts.refused)};
      });
}

/// Those that lacked an answer, and all of vendors' tools, which nothing else reports on.
Cells notable_queries(const SubnetModel& model) {
  Cells clauses;
  for (const auto& [key, counts] : model.queries) {
    const auto& [asker, asked, topic] = key;
    if (counts.requests == 0 || (counts.answered >= counts.requests && !topic.is_vendor_specific()))
      continue;
    const std::string tool = topic.oui == vendor_mad::open_fabrics                  ? topic.name()
                             : topic.is_vendor_specific()                           ? "vendor"
                             : topic.management_class == mad::lid_routed            ? "SMP"
                             : topic.management_class == mad::performance           ? "performance"
                             : topic.management_class == mad::subnet_administration ? "SA"
                                                                                    : "management";
    clauses.push_back(fmt::format("{} answered {} of {} from {}",
                                  label_of_lid(model.topology, asked), grouped(counts.answered),
                                  counted(counts.requests, tool + " request"), lid_text(asker)));
  }
  return clauses;
}

std::string size_line(const SubnetModel& model) {
  const Topology& topology = model.topology;
  const Inventory inventory{topology};
  if (model.cut_smps != 0 && topology.by_guid.empty())
    return "The snap length cut the management packets too short to show the subnet; capture whole "
           "packets.";
  std::uint64_t switches = 0;
  std::uint64_t tables = 0;
  for (const NodeId id : inventory.nodes) {
    switches += topology.node(id).is_switch() ? 1 : 0;
    tables += topology.node(id).table.blocks.empty() ? 0 : 1;
  }
  if (inventory.links.empty() && switches == 0)
    return "The management packets do not show the subnet's layout; a sweep or ibnetdiscover on "
           "this link would.";
  return fmt::format(
      "The management packets show {}, {}, {} and {}.", counted(switches, "switch", "switches"),
      counted(inventory.nodes.size() - switches, "host"),
      counted(inventory.links.size(), "working link"), counted(tables, "forwarding table"));
}

}  // namespace

std::vector<std::string> subnet_overview(const SubnetModel& model) {
  std::vector<std::string> lines{size_line(model)};
  if (model.master && model.lasting_loss() == nullptr) {
    lines.back() += fmt::format(
        " The master subnet manager is at {}{}.", manager_label(model, *model.master),
        model.sweep_period != 0 ? ", and sweeps every " + human_duration(model.sweep_period) : "");
  }
  if (const Cells queries = notable_queries(model); !queries.empty())
    lines.push_back(listed(queries, 3) + ".");
  std::uint64_t adaptive = 0;
  for (const auto& [topic, counts] : model.traffic) {
    if (topic.management_class == mad::lid_routed && smp::is_adaptive_routing(topic.attribute))
      adaptive += counts.packets;
  }
  if (adaptive != 0) {
    lines.push_back(fmt::format(
        "{} adaptive routing, so switches may use other ports than their linear tables give.",
        counted(adaptive, "SMP concerns", "SMPs concern")));
  }
  return lines;
}

Table timeline_table(const SubnetModel& model, Nanos start, std::size_t most_rows) {
  return table_of("Subnet timeline", {"Frame", "Time", "Event", "Details"}, subnet_timeline(model),
                  most_rows, [&](const SubnetEvent& event) -> Cells {
                    return {fmt::to_string(event.moment.frame),
                            fmt::format("{:.3f} s", to_seconds(event.moment.time - start)),
                            std::string{event.kind}, event.text};
                  });
}

std::vector<Table> subnet_tables(const SubnetModel& model, Nanos start, std::size_t most_rows) {
  const Inventory inventory{model.topology};
  return {node_table(model.topology, inventory, most_rows),
          link_table(model.topology, inventory, most_rows), manager_table(model),
          timeline_table(model, start, most_rows), traffic_table(model, most_rows)};
}

std::vector<Table> switch_tables(const SubnetModel& model, NodeId id) {
  const Topology& topology = model.topology;
  Table routes{"Forwarding table of " + label_of(topology, id),
               {"LID", "Port", "Destination", "Next hop"}};
  topology.node(id).table.each_route([&](Lid lid, std::uint8_t port) {
    const PortRef holder = topology.holder_of(lid);
    const PortRef peer = topology.peer_of({id, port});
    const std::string next = port == 0                             ? "itself"
                             : topology.port({id, port}).is_down() ? "port is down"
                             : peer                                ? node_name(topology, peer.node)
                                                                   : "";
    routes.rows.push_back({fmt::to_string(lid), fmt::to_string(port),
                           holder ? node_name(topology, holder.node) : "", next});
  });
  Table changes{"Changes to it", {"Frame", "LID", "From port", "To port"}};
  const auto port_cell = [](std::uint8_t port) {
    return port == smp::lft::no_route ? "none" : fmt::to_string(port);
  };
  for (const TableChange& change : model.table_changes) {
    if (topology.current(change.node) != id) continue;
    changes.rows.push_back({fmt::to_string(change.frame), fmt::to_string(change.lid),
                            port_cell(change.from), port_cell(change.to)});
  }
  return {std::move(routes), std::move(changes)};
}

Table route_table(const Topology& topology, const Route& route, Lid from, Lid to) {
  Table table{
      fmt::format("Route from {} to {}", label_of_lid(topology, from), label_of_lid(topology, to)),
      {"Hop", "Node", "Exit port", "Next node", "Entry port", "Rate"}};
  for (const PortRef exit : route.exits) {
    const PortRef peer = topology.peer_of(exit);
    table.rows.push_back(
        {fmt::to_string(table.rows.size() + 1), label_of(topology, exit.node),
         fmt::to_string(exit.number), peer ? label_of(topology, peer.node) : "?",
         number_or_blank(peer.number),
         topology.port(exit).is_down() ? "down" : rate_text(topology, exit, peer)});
  }
  return table;
}

std::string route_verdict(const Topology& topology, const Route& route, Lid to) {
  const std::string last = label_of(topology, route.last);
  const bool left_last = !route.exits.empty() && route.exits.back().node == route.last;
  switch (route.end) {
    case RouteEnd::delivered:
      return fmt::format("Delivered in {}.", counted(route.exits.size(), "hop"));
    case RouteEnd::no_entry:
      return fmt::format("Dropped: {} has no route to LID {}.", last, to);
    case RouteEnd::dead_port:
      return fmt::format("Dropped: {} is down.", label_of(topology, route.exits.back()));
    case RouteEnd::wrong_node:
      return fmt::format("Misdelivered: {} does not hold LID {}.", last, to);
    case RouteEnd::loop:
      return fmt::format("Never delivered: the route loops back to {}.", last);
    default:
      if (left_last)
        return fmt::format("Unknown from here: the capture does not show where {} leads.",
                           label_of(topology, route.exits.back()));
      const Node& node = topology.node(route.last);
      const bool lacks_entry = node.is_switch() && node.table.block_of(to) == nullptr;
      if (lacks_entry && !node.table.blocks.empty()) {
        return fmt::format(
            "Unknown from here: the capture shows a forwarding table for {}, but not its entry for "
            "LID {}.",
            last, to);
      }
      return fmt::format("Unknown from here: the capture does not show the {} of {}.",
                         lacks_entry                                ? "forwarding table"
                         : route.exits.empty() && !node.is_switch() ? "link"
                                                                    : "LID",
                         last);
  }
}

}  // namespace rdmascope
