#include "rules/subnet_wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_lids_in_evidence = 1024;

std::string move_text(std::uint8_t from, std::uint8_t to) {
  if (from == smp::lft::no_route) return fmt::format("gained a route by port {}", to);
  if (to == smp::lft::no_route) return fmt::format("lost the route by port {}", from);
  return fmt::format("moved from port {} to port {}", from, to);
}

}  // namespace

std::string lids_text(std::span<const Lid> lids) {
  constexpr std::size_t most_runs = 6;
  std::vector<std::string> runs;
  std::size_t next = 0;
  while (next < lids.size() && runs.size() < most_runs) {
    std::size_t last = next;
    while (last + 1 < lids.size() && lids[last + 1] == lids[last] + 1) ++last;
    if (last < next + 2) last = next;
    runs.push_back(last == next ? fmt::to_string(lids[next])
                                : fmt::format("{}-{}", lids[next], lids[last]));
    next = last + 1;
  }
  if (next < lids.size()) runs.push_back(grouped(lids.size() - next) + " more");
  return (lids.size() == 1 ? "LID " : "LIDs ") + listed(runs, runs.size());
}

std::string link_text(const Topology& topology, PortRef port, PortRef peer) {
  return peer ? label_of(topology, port) + " to " + label_of(topology, peer)
              : label_of(topology, port);
}

std::string cycle_text(const Topology& topology, std::span<const PortRef> cycle) {
  std::string text;
  for (const PortRef exit : cycle)
    text += fmt::format("{} port {} → ", node_name(topology, exit.node), exit.number);
  return text + node_name(topology, cycle.front().node);
}

std::string fault_text(const Topology& topology, const RouteFault& fault) {
  const std::string lids = lids_text(fault.lids);
  const std::string node = label_of(topology, fault.place.node);
  const unsigned port = fault.place.number;
  switch (fault.kind) {
    case RouteEnd::cut_off:
      return fmt::format("{} {} last link, at {}, went down", lids,
                         fault.lids.size() == 1 ? "is cut off: its" : "are cut off: their",
                         label_of(topology, fault.place));
    case RouteEnd::no_entry:
      return fmt::format("{} has no route to {}", node, lids);
    case RouteEnd::dead_port: {
      const Node& at = topology.node(fault.place.node);
      return fmt::format("{} forwards {} to port {}, which {}", node, lids, port,
                         at.guid != 0 && port > at.port_count ? "it does not have" : "is down");
    }
    case RouteEnd::loop:
      return fmt::format("packets for {} circle: {}", lids, cycle_text(topology, fault.cycle));
    default: {
      const PortRef peer = topology.peer_of(fault.place);
      if (port == 0 || !peer)
        return fmt::format("{} delivers {} to port {}, where no such LID is", node, lids, port);
      return fmt::format("{} delivers {} by port {} to {}", node, lids, port,
                         label_of(topology, peer.node));
    }
  }
}

std::vector<TableChange> changes_of(const SubnetModel& model, const TableUpdate& update) {
  const auto first = model.table_changes.begin() + static_cast<std::ptrdiff_t>(update.first_change);
  std::vector<TableChange> changes(first, first + static_cast<std::ptrdiff_t>(update.change_count));
  for (TableChange& change : changes) change.node = model.topology.current(change.node);
  return changes;
}

std::string changes_text(const Topology& topology, std::span<const TableChange> changes,
                         NodeId first) {
  constexpr std::size_t most_moves = 4;
  std::map<std::tuple<bool, NodeId, std::uint8_t, std::uint8_t>, std::vector<Lid>> moves;
  for (const TableChange& change : changes) {
    moves[{change.node != first, change.node, change.from, change.to}].push_back(change.lid);
  }
  std::vector<std::string> clauses;
  std::size_t untold = changes.size();
  for (auto& [move, lids] : moves) {
    if (clauses.size() == most_moves) break;
    const auto [follows, node, from, to] = move;
    untold -= lids.size();
    std::sort(lids.begin(), lids.end());
    lids.erase(std::unique(lids.begin(), lids.end()), lids.end());
    clauses.push_back(fmt::format("on {}, {} {}", node_name(topology, node), lids_text(lids),
                                  move_text(from, to)));
  }
  if (untold != 0) clauses.push_back("and " + counted(untold, "more change"));
  return fmt::format("{}", fmt::join(clauses, "; "));
}

bool is_reroute(const TableUpdate& update) {
  return update.change_count != 0 ||
         (update.trap.frame != 0 && update.blind_writes != 0 && !update.brings_up);
}

Json port_json(const Topology& topology, PortRef ref) {
  if (!ref) return nullptr;
  const Node& node = topology.node(ref.node);
  const Lid own = topology.port(ref).lids.base;
  const Lid lid = own != 0 ? own : node.lid();
  return {{"guid", node.guid != 0 ? Json(guid_text(node.guid)) : Json()},
          {"description", node.description},
          {"lid", lid != 0 ? Json(lid) : Json()},
          {"port", ref.number}};
}

std::string port_key(const Topology& topology, PortRef ref) {
  if (!ref) return {};
  const auto& node = topology.node(ref.node);
  return fmt::format("{},port={}",
                     node.guid != 0 ? guid_text(node.guid) : fmt::format("lid={}", node.lid()),
                     ref.number);
}

Json exit_json(std::uint8_t port) { return port == smp::lft::no_route ? Json() : Json(port); }

Finding route_finding(const Topology& topology, const RouteFault& fault, Moment end) {
  const bool lasts = fault.ended.frame == 0;
  const Lid first = fault.lids.front();
  const bool one_port = topology.port(fault.owner).lids.contains(first) &&
                        topology.port(fault.owner).lids.contains(fault.lids.back());
  Finding finding;
  finding.subject = one_port ? label_of(topology, fault.owner.node) : lids_text(fault.lids);
  if (fault.lids.size() == 1) finding.hosts = {Address::lid(first)};
  finding.variant = port_key(topology, fault.place);
  finding.frames = {fault.evidence, fault.ended.frame};
  finding.span.include(fault.found);
  finding.span.include(lasts ? end : fault.ended);
  if (fault.evidence != 0)
    finding.span.first.frame = std::min(finding.span.first.frame, fault.evidence);
  finding.summary = fault_text(topology, fault) + ".";
  const std::span<const Lid> lids{fault.lids.data(),
                                  std::min(fault.lids.size(), most_lids_in_evidence)};
  finding.evidence = {{"lids", std::vector<Lid>(lids.begin(), lids.end())},
                      {"lid_count", fault.lids.size()},
                      {"at", port_json(topology, fault.place)},
                      {"repaired", !lasts}};
  return finding;
}

}  // namespace rdmascope
