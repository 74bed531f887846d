#include <algorithm>
#include <map>
#include <set>

#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

/// The first reroute that could have answered an event.
const TableUpdate* reroute_after(const SubnetModel& model, Moment event) {
  const auto next = std::partition_point(
      model.table_updates.begin(), model.table_updates.end(),
      [&](const TableUpdate& update) { return update.span.last.frame < event.frame; });
  const bool prompt =
      next != model.table_updates.end() && next->span.first.time - event.time < 60 * second;
  return prompt && is_reroute(*next) ? &*next : nullptr;
}

void report_outages(const Facts& facts, const std::vector<const LinkOutage*>& outages,
                    Verdicts& out) {
  const SubnetModel& model = *facts.subnet.model;
  const Topology& topology = model.topology;
  const LinkOutage& first = *outages.front();
  const LinkOutage& last = *outages.back();
  const Moment began = first.trap.frame != 0 ? first.trap : first.down;
  const bool has_host = first.peer && !topology.node(first.peer.node).is_switch();
  Finding finding;
  finding.subject = label_of(topology, first.port);
  finding.identify_by(port_key(topology, first.port));
  if (const Lid lid = topology.port(first.peer).lids.base; has_host && lid != 0)
    finding.hosts = {Address::lid(lid)};
  if (first.ordered) {
    finding.blame = "Whoever ordered the port down; the link itself may be sound.";
  } else {
    finding.blame_network(finding.hosts);
    finding.blame =
        fmt::format("The link at {}: its cable, or the port at either end.", finding.subject);
  }
  for (const LinkOutage* outage : outages) {
    for (const Moment moment : {outage->trap, outage->down, outage->up}) finding.cite(moment);
  }
  finding.summary = fmt::format("The link of {}{} {} {}", finding.subject,
                                first.peer ? " to " + label_of(topology, first.peer) : "",
                                first.ordered           ? "was taken down by a PortInfo Set"
                                : first.trap.frame != 0 ? "went down"
                                                        : "was found to have gone down",
                                out.when(began));
  finding.summary +=
      outages.size() > 1 ? fmt::format(", and {} more.", counted(outages.size() - 1, "time")) : ".";

  const TableUpdate* reroute = reroute_after(model, last.down);
  const bool rerouted = reroute != nullptr && !has_host &&
                        (last.up.frame == 0 || reroute->span.first.frame < last.up.frame);
  if (rerouted) {
    finding.summary += " The subnet manager rerouted.";
    finding.cite(reroute->span.last);
  } else if (last.up.frame == 0) {
    finding.span.include(facts.census.span.last);
  }
  if (last.bounced) {
    finding.summary += " It was back in Init by then, having failed between two sweeps.";
  } else {
    finding.summary += last.up.frame == 0 ? " It is still down when the capture ends."
                                          : fmt::format(" It was up again {}.", out.when(last.up));
  }
  finding.counters = {{CounterId::port_counter, "LinkDownedCounter", finding.subject}};
  finding.evidence = {{"port", port_json(topology, first.port)},
                      {"peer", port_json(topology, first.peer)},
                      {"times", outages.size()},
                      {"rerouted", rerouted},
                      {"came_back", last.up.frame != 0}};
  out.add(std::move(finding));
}

/// A switch that loses all its links is one event, however many ports report it.
void report_switch_outage(const Facts& facts, const RouteFault& fault, NodeId id,
                          const std::vector<const LinkOutage*>& outages, Verdicts& out) {
  const Topology& topology = facts.subnet.model->topology;
  Finding finding;
  finding.subject = label_of(topology, id);
  finding.identify_by(port_key(topology, {id, 0}));
  finding.blame_network();
  finding.blame = fmt::format("The switch {}.", finding.subject);
  std::vector<std::string> ports;
  Json links = Json::array();
  for (const LinkOutage* outage : outages) {
    for (const Moment moment : {outage->trap, outage->down}) finding.cite(moment);
    if (!outage->bounced) ports.push_back(label_of(topology, outage->port));
    links.push_back(
        {{"port", port_json(topology, outage->port)}, {"peer", port_json(topology, outage->peer)}});
  }
  const bool came_back = fault.ended.frame != 0;
  finding.summary = fmt::format("Every link to this switch went down {}, as reported by {}. ",
                                out.when(finding.span.first), listed(ports));
  finding.summary += came_back ? fmt::format("It was back {}.", out.when(fault.ended))
                               : "It is still gone when the capture ends.";
  finding.span.include(came_back ? fault.ended : facts.census.span.last);
  finding.advice =
      "Links do not fail together by chance: check the switch's power, and its log for a reboot.";
  finding.evidence = {{"switch", port_json(topology, {id, 0})},
                      {"links", std::move(links)},
                      {"came_back", came_back}};
  out.add(std::move(finding));
}

/// For each switch, the times when it was cut off.
std::multimap<NodeId, const RouteFault*> absences_of_switches(const SubnetModel& model) {
  std::multimap<NodeId, const RouteFault*> absences;
  for (const RouteFault& fault : model.route_faults) {
    if (fault.kind != RouteEnd::cut_off) continue;
    for (const Lid lid : fault.lids) {
      const PortRef holder = model.topology.holder_of(lid);
      if (holder && model.topology.node(holder.node).is_switch())
        absences.emplace(holder.node, &fault);
    }
  }
  return absences;
}

/// When the last link was found down.
Nanos cut_time(const SubnetModel& model, const RouteFault& fault) {
  const auto last = std::partition_point(
      model.link_outages.begin(), model.link_outages.end(),
      [&](const LinkOutage& outage) { return outage.down.frame < fault.evidence; });
  return last == model.link_outages.end() ? fault.found.time : last->down.time;
}

/// The absence of a switch, at either end of the link, that the outage is part of; or null.
const std::pair<const NodeId, const RouteFault*>* absence_behind(
    const SubnetModel& model, const LinkOutage& outage,
    const std::multimap<NodeId, const RouteFault*>& absences) {
  for (const PortRef end : {outage.peer, outage.port}) {
    const auto range = absences.equal_range(model.topology.current(end).node);
    for (auto absence = range.first; absence != range.second; ++absence) {
      const RouteFault& fault = *absence->second;
      const Nanos cut = cut_time(model, fault);
      const bool same_sweep = outage.down.frame <= fault.evidence &&
                              (outage.up.frame == 0 || outage.up.frame > fault.evidence) &&
                              cut - outage.down.time < sweep_pause;
      const bool found_on_return = outage.bounced && outage.down.frame > fault.found.frame &&
                                   outage.down.frame <= fault.ended.frame;
      if (same_sweep || found_on_return) return &*absence;
    }
  }
  return nullptr;
}

/// A port that was down whenever it was read, but that a table still uses, must once have been up.
void report_used_dead_port(const Facts& facts, const RouteFault& fault, Verdicts& out) {
  const Topology& topology = facts.subnet.model->topology;
  Finding finding = route_finding(topology, fault, facts.census.span.last);
  finding.subject = label_of(topology, fault.place);
  finding.identify_by(port_key(topology, fault.place));
  finding.blame_network();
  finding.blame =
      fmt::format("The link at {}: its cable, or the port at either end.", finding.subject);
  finding.frames = {topology.port(fault.place).down_since};
  finding.span.first.frame = std::min(finding.span.first.frame, finding.frames[0]);
  finding.summary = fmt::format(
      "The port is down, yet the switch's table sends {} through it, so its link failed after the "
      "table was written.",
      lids_text(fault.lids));
  finding.evidence = {{"port", port_json(topology, fault.place)},
                      {"peer", nullptr},
                      {"times", 1},
                      {"rerouted", false},
                      {"came_back", false}};
  out.add(std::move(finding));
}

/// `traps` came together, as those from the two ends of a link do.
void report_unexplained_traps(const Facts& facts, const std::vector<const LinkTrap*>& traps,
                              Verdicts& out) {
  const LinkTrap& trap = *traps.front();
  const SubnetModel& model = *facts.subnet.model;
  const Moment first = trap.traps.span.first;
  const TableUpdate* reroute = reroute_after(model, first);
  const bool stalled = std::any_of(facts.transport.stalls.begin(), facts.transport.stalls.end(),
                                   [&](const Stall& stall) {
                                     return stall.span.first.time - sweep_pause <= first.time &&
                                            first.time <= stall.span.last.time;
                                   });
  const PortRef holder = model.topology.holder_of(trap.lid);
  const unsigned ports = holder ? model.topology.node(holder.node).port_count : 0;
  // A link that had come up would have been found in Init.
  const bool none_came_up = trap.ports_down != 0 && trap.ports_read >= ports;
  Finding finding;
  std::vector<std::string> switches;
  std::vector<Lid> lids;
  for (const LinkTrap* each : traps) {
    switches.push_back(label_of_lid(model.topology, each->lid));
    lids.push_back(each->lid);
    finding.cite(each->traps);
  }
  finding.variant = fmt::format("lid={}", fmt::join(std::set(lids.begin(), lids.end()), ","));
  finding.subject = listed(switches);
  finding.confidence = Confidence::medium;
  finding.summary = fmt::format("{} reported {} that a port changed state (trap 128). ",
                                traps.size() == 1 ? "The switch" : "The switches", out.when(first));
  if (none_came_up) {
    finding.summary +=
        "No port then turned out to have come up, so a link went down; the capture starts too late "
        "to say which.";
  } else if (stalled || reroute != nullptr) {
    finding.summary +=
        fmt::format("{}, so a link probably went down; the capture does not show which.",
                    stalled ? "Traffic stalled at that time" : "A reroute followed");
  } else {
    finding.summary += "The capture does not show which port, or whether it went up or down.";
    finding.severity = Severity::note;
  }
  if (reroute != nullptr) finding.cite(reroute->span.last);
  finding.evidence = {{"switch_lids", lids}, {"rerouted", reroute != nullptr}};
  out.add(std::move(finding));
}

void check_links(const Facts& facts, const Policy&, Verdicts& out) {
  if (!facts.subnet.model) return;
  const SubnetModel& model = *facts.subnet.model;
  const Topology& topology = model.topology;
  if (model.cut_smps != 0) {
    out.inconclusive(
        fmt::format("the snap length cut {}, which hides the subnet's links, LIDs and tables; "
                    "capture whole packets",
                    counted(model.cut_smps, "SMP")));
  }
  std::map<PortRef, std::vector<const LinkOutage*>> by_link;
  std::map<std::pair<NodeId, const RouteFault*>, std::vector<const LinkOutage*>> by_switch;
  std::set<PortRef> reported;
  const auto absences = absences_of_switches(model);
  for (const LinkOutage& outage : model.link_outages) {
    const PortRef port = topology.current(outage.port);
    const PortRef peer = topology.current(outage.peer);
    if (const auto* absence = absence_behind(model, outage, absences)) {
      by_switch[*absence].push_back(&outage);
    } else {
      by_link[peer && by_link.contains(peer) ? peer : port].push_back(&outage);
    }
    reported.insert({port, peer});
  }
  for (const auto& [absence, outages] : by_switch) {
    if (outages.size() == 1) {
      report_outages(facts, outages, out);
    } else {
      report_switch_outage(facts, *absence.second, absence.first, outages, out);
    }
  }
  for (const auto& [port, outages] : by_link) report_outages(facts, outages, out);

  std::set<Lid> covered;
  for (const RouteFault& fault : model.route_faults) {
    const Port& port = topology.port(fault.place);
    const bool was_routed_before = fault.kind == RouteEnd::dead_port && port.is_down() &&
                                   (model.table_updates.empty() ||
                                    port.down_since > model.table_updates.back().span.last.frame);
    if (!was_routed_before || !reported.insert(topology.current(fault.place)).second) continue;
    covered.insert(topology.node(fault.place.node).lid());
    report_used_dead_port(facts, fault, out);
  }
  std::vector<std::vector<const LinkTrap*>> groups;
  for (const LinkTrap& trap : model.link_traps) {
    if (trap.explained || covered.contains(trap.lid)) continue;
    // The far end of a link that is already reported sends a trap of its own.
    const auto next = std::partition_point(
        model.link_outages.begin(), model.link_outages.end(),
        [&](const LinkOutage& outage) { return outage.down.frame < trap.traps.span.first.frame; });
    const bool is_far_end = next != model.link_outages.end() &&
                            next->down.time - trap.traps.span.first.time < sweep_pause &&
                            (!next->peer || topology.node(next->peer.node).lid() == 0 ||
                             topology.node(next->peer.node).lid() == trap.lid);
    if (is_far_end) continue;
    if (groups.empty() ||
        trap.traps.span.first.time - groups.back()[0]->traps.span.first.time >= sweep_pause)
      groups.emplace_back();
    groups.back().push_back(&trap);
  }
  for (const auto& group : groups) report_unexplained_traps(facts, group, out);
}

}  // namespace

extern const Rule link_down{
    .id = "link-down",
    .severity = Severity::warning,
    .meaning = "An InfiniBand link went down.",
    .details =
        "A port that was up reports Down, or is back in Init, or is down while a table still uses "
        "it. Ports that were never seen up are merely unused. Trap 128 names a switch but neither "
        "the port nor the direction of the change, so with nothing else to go on it is a note. The "
        "time is the trap's, or else that of the sweep that found it.",
    .advice =
        "If nobody rebooted a node or pulled a cable then, read the counters at both ends "
        "(perfquery LID PORT) and reseat or replace the cable. iblinkinfo -d lists the ports that "
        "are down now.",
    .blame =
        "A link of that switch; this capture cannot tell which. One of a whole sweep, or "
        "iblinkinfo, would.",
    .explains = {"reroute", "unreachable-lid", "outage", "no-response", "ack-timeout",
                 "packet-loss"},
    .reads = topic::subnet | topic::stalls,
    .check = check_links};

}  // namespace rdmascope::rules
