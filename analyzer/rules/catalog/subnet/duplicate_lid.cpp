#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

void report_conflict(const Facts& facts, const LidConflict& conflict, Verdicts& out) {
  const Topology& topology = facts.subnet.model->topology;
  const bool lasts = conflict.ended.frame == 0;
  const auto port_name = [&](PortRef ref) {
    const bool same_node =
        topology.current(conflict.holder.node) == topology.current(conflict.newcomer.node);
    return node_name(topology, ref.node) +
           (same_node || ref.number > 1 ? fmt::format(" port {}", ref.number) : "");
  };
  Finding finding;
  finding.subject = lid_text(conflict.lid);
  finding.hosts = {Address::lid(conflict.lid)};
  for (const Moment moment : {conflict.holder_seen, conflict.found, conflict.ended})
    finding.cite(moment);
  if (lasts) finding.span.include(facts.census.span.last);
  finding.summary =
      fmt::format("{} and {} both {} LID {}, as seen {}, so packets for it reach only one of them.",
                  port_name(conflict.holder), port_name(conflict.newcomer), lasts ? "hold" : "held",
                  conflict.lid, out.when(conflict.found));
  if (conflict.assigned) finding.summary += " The subnet manager itself assigned it twice.";
  if (conflict.moved) {
    finding.summary += fmt::format(" {} got {} {}.", port_name(conflict.moved),
                                   lid_text(conflict.moved_to), out.when(conflict.ended));
  } else {
    finding.summary += lasts ? " Nothing has corrected it." : " One of them then left the subnet.";
  }
  finding.evidence = {{"lid", conflict.lid},
                      {"ports", Json::array({port_json(topology, conflict.holder),
                                             port_json(topology, conflict.newcomer)})},
                      {"repaired", !lasts}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule duplicate_lid{
    .id = "duplicate-lid",
    .severity = Severity::error,
    .meaning = "Two ports hold the same LID, or LMC ranges that overlap.",
    .details =
        "The evidence is what the ports themselves report. It counts even when a sweep repairs it, "
        "which OpenSM does without a word in its log. A LID that passes from a departed port to a "
        "new one is no duplicate, and nor is the moment in a renumbering when one port has its new "
        "LID and another still has its old one.",
    .advice =
        "Make the subnet manager sweep (pkill -HUP opensm), then reconnect the QPs of the port "
        "that "
        "moved. Look for what set the LID: ibportstate, a second master, a stale guid2lid file, or "
        "two subnets cabled together.",
    .blame =
        "Whatever gave the LID twice: the subnet manager, a second manager, or a LID set by hand. "
        "A capture from before the conflict would tell.",
    .explains = {"no-response", "outage", "ack-timeout", "unreachable-lid"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      const Topology& topology = facts.subnet.model->topology;
      for (const LidConflict& conflict : facts.subnet.model->lid_conflicts) {
        if (!conflict.refuted &&
            topology.current(conflict.holder) != topology.current(conflict.newcomer))
          report_conflict(facts, conflict, out);
      }
    }};

}  // namespace rdmascope::rules
