#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

Json manager_evidence(const Manager& manager) {
  return {{"lid", manager.lid != 0 ? Json(manager.lid) : Json()},
          {"port_guid", manager.guid != 0 ? Json(guid_text(manager.guid)) : Json()},
          {"priority", manager.priority ? Json(*manager.priority) : Json()}};
}

void report_handover(const SubnetModel& model, const Handover& handover, Verdicts& out) {
  const Manager& from = model.managers[handover.from];
  const Manager& to = model.managers[handover.to];
  const bool orderly = handover.offered.frame != 0;
  Finding finding;
  finding.subject = fmt::format("{} → {}", manager_label(model, handover.from),
                                manager_label(model, handover.to));
  finding.variant = fmt::format("lid={}>lid={}", from.lid, to.lid);
  finding.cite(handover.offered);
  finding.cite(handover.taken);
  finding.summary = fmt::format("The manager on {} became the master {}. ",
                                manager_label(model, handover.to), out.when(handover.taken));
  if (orderly) {
    finding.summary += "The old master handed over in good order.";
  } else {
    finding.summary += handover.after_loss
                           ? "The old master had stopped answering."
                           : "The capture does not show the old master handing over or failing.";
  }
  if (from.priority && to.priority)
    finding.summary +=
        fmt::format(" Their priorities are {} (old) and {} (new).", *from.priority, *to.priority);
  finding.evidence = {
      {"from", manager_evidence(from)}, {"to", manager_evidence(to)}, {"orderly", orderly}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule sm_handover{
    .id = "sm-handover",
    .severity = Severity::warning,
    .meaning = "Another subnet manager became the master.",
    .details =
        "It shows in SMInfo, or as a new master's LID in the ports. A handover is orderly when the "
        "old master asked for it with an SMInfo Set, as it does on meeting a manager of higher "
        "priority. A standby that merely starts or stops raises nothing.",
    .advice =
        "If it was not planned, find who started or stopped a manager. Give every manager the same "
        "routing engine, partitions, QoS and guid2lid file, or a handover changes the fabric under "
        "running jobs.",
    .blame =
        "The former master, if it failed; nobody, if a manager of higher priority started. The "
        "managers' logs tell.",
    .explains = {"reroute", "outage"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      for (const Handover& handover : facts.subnet.model->handovers)
        report_handover(*facts.subnet.model, handover, out);
    }};

}  // namespace rdmascope::rules
