#include <set>

#include "rules/fabric/pause_cycle.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

Finding deadlock(const PauseCycle& cycle, const Facts& facts) {
  Finding finding;
  std::vector<std::string> pausers;
  for (const HeldLink* link : cycle.links) {
    pausers.push_back(device_text(link->pauser.mac, facts) +
                      (link->point.empty() ? "" : " in " + link->point));
    finding.evidence["links"].push_back(
        {{"pauser", mac_text(link->pauser.mac)},
         {"paused", link->waiter.mac != 0 ? Json(mac_text(link->waiter.mac)) : Json()},
         {"file", link->point.empty() ? Json() : Json(link->point)},
         {"interface", link->interface},
         {"paused_s", to_seconds(link->span.duration())}});
    if (!link->point.empty()) continue;
    finding.cite(link->span.first);
    finding.span.include(link->span);
  }
  std::set<std::string> macs;
  for (const HeldLink* link : cycle.links) macs.insert(mac_text(link->pauser.mac));
  finding.variant = fmt::format("{}", fmt::join(macs, ","));
  const std::uint8_t priority = cycle.links[0]->priority;
  finding.subject =
      fmt::format("{}  {}", counted(cycle.links.size(), "link"), priority_text(priority));
  finding.summary = fmt::format(
      "The links paused each other in a cycle for {}, and nothing moved on them. Each of these "
      "waits for the next, and the last for the first: {}.",
      human_duration(cycle.duration), fmt::join(pausers, ", "));
  if (cycle.guessed) {
    finding.confidence = Confidence::medium;
    finding.summary += " Ports with neighbouring MACs were taken to be one switch.";
  }
  if (priority != all_priorities) finding.priority = priority;
  if (!finding.span.empty())
    finding.filter = "(rdma.pfc || rdma.pause) && " + frames_filter(finding.span);
  finding.time_lost = cycle.duration;
  finding.blame_network();
  finding.blame =
      "The routes between these switches, whose buffers wait for each other in a cycle. No host is "
      "at fault.";
  return finding;
}

void check_deadlocks(const Facts& facts, const Policy&, Verdicts& out) {
  const auto least =
      static_cast<Nanos>(std::min(out.threshold("min_paused_ms"), 1e9) * millisecond);
  const std::vector<HeldLink>& links = facts.fabric.held_links;
  const std::vector<PauseCycle> cycles = find_pause_cycles(links, least);
  for (const PauseCycle& cycle : cycles) out.add(deadlock(cycle, facts));
  for (std::size_t a = 0; a < links.size() && cycles.empty(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (links[a].priority != links[b].priority || held_together(links[a], links[b]) < least)
        continue;
      return out.inconclusive(
          std::string{
              are_opposite(links[a], links[b])
                  ? "Both ends of a link pause each other, but one link cannot prove a cycle."
                  : "Several links stand still together, but those captured form no cycle."} +
          " Capture the links between the switches, with their LLDP, and give the files to "
          "`rdmascope path`.");
    }
  }
}

}  // namespace

extern const Rule pfc_deadlock{
    .id = "pfc-deadlock",
    .severity = Severity::error,
    .meaning = "The links seen pause each other in a cycle, and nothing moves.",
    .details =
        "Needs every link of the cycle, as interfaces of one pcapng, merged in one file, or as "
        "files given to `rdmascope path`. One link waits for another when its pausing device is "
        "the other's paused one: by MAC, by LLDP chassis, by the same hosts crossing both one TTL "
        "apart, or failing those by MACs from one block. One link alone shows a storm and cannot "
        "prove a deadlock.",
    .advice =
        "Enable the PFC watchdog on every switch to break the cycle. Then remove its cause: a "
        "routing loop, a path that goes down and up again after a link failure, or flooding of "
        "lossless traffic.",
    .thresholds = {{"min_paused_ms", 10, "How long all the links are paused together"}},
    .explains = {"pfc-storm", "ack-timeout", "no-response", "outage", "retransmission-storm",
                 "iwarp-tcp-stall", "job-hang"},
    .reads = topic::pauses,
    .checklist = {{CheckLine::pfc_last_resort, 1}},
    .check = check_deadlocks};

}  // namespace rdmascope::rules
