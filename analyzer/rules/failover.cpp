#include "rules/failover.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/subnet_wording.h"

namespace rdmascope {
namespace {

/// What the capture shows of the subnet manager while some traffic was stalled.
struct ManagerConduct {
  /// The last update that changed, or may have changed, a route to either host.
  const TableUpdate* update = nullptr;
  std::vector<TableChange> changes;
  /// It changed tables, but no route to these hosts.
  bool rerouted_others = false;
  /// The capture is of its link, so a write would have shown.
  bool in_sight = false;
  bool lost = false;
  const LinkOutage* link_returned = nullptr;
};

bool meets(const Span& stall, Moment first, Moment last) {
  return first.frame <= stall.last.frame && last.frame >= stall.first.frame;
}

ManagerConduct conduct_during(const SubnetModel& model, const Finding& finding, Span stall) {
  ManagerConduct conduct;
  const auto is_ours = [&](Lid lid) {
    return std::find(finding.hosts.begin(), finding.hosts.end(), Address::lid(lid)) !=
           finding.hosts.end();
  };
  for (const TableUpdate& update : model.table_updates) {
    conduct.in_sight |= update.writes != 0;
    if (!meets(stall, update.span.first, update.span.last)) continue;
    std::vector<TableChange> changes = changes_of(model, update);
    std::erase_if(changes, [&](const TableChange& change) {
      return !is_ours(change.lid) || change.frame > stall.last.frame;
    });
    if (changes.empty() && update.blind_writes == 0) {
      conduct.rerouted_others |= update.change_count != 0;
      continue;
    }
    conduct.update = &update;
    conduct.changes.insert(conduct.changes.end(), changes.begin(), changes.end());
  }
  conduct.in_sight |= model.sweep_period != 0;
  conduct.lost = std::any_of(
      model.manager_losses.begin(), model.manager_losses.end(),
      [&](const ManagerLoss& loss) { return meets(stall, loss.last_heard, loss.until); });
  for (const LinkOutage& outage : model.link_outages) {
    if (outage.up.frame != 0 && meets(stall, outage.up, outage.up)) conduct.link_returned = &outage;
  }
  return conduct;
}

std::string rewrite_text(const SubnetModel& model, const ManagerConduct& conduct) {
  const TableUpdate& update = *conduct.update;
  std::string text = "rewrote the forwarding tables";
  if (update.trap.frame != 0)
    text += fmt::format(" within {} of the trap",
                        human_duration(Span{update.trap, update.span.last}.duration()));
  return conduct.changes.empty() ? text
                                 : text + ": " + changes_text(model.topology, conduct.changes);
}

std::string silence_text(const ManagerConduct& conduct) {
  if (conduct.lost) return "The subnet manager was gone and rewrote no table";
  if (conduct.rerouted_others) return "The subnet manager changed no route to these hosts";
  return conduct.in_sight ? "The subnet manager rewrote no table"
                          : "The capture shows no table being rewritten";
}

void judge_recovery(const SubnetModel* model, const ManagerConduct& conduct, Finding& finding) {
  if (conduct.update != nullptr) {
    finding.evidence["failover"] = "sm-reroute";
    finding.summary +=
        fmt::format(" The subnet manager repaired the path. It {}.", rewrite_text(*model, conduct));
    finding.advice =
        "Repair the link that failed. Keep the QP's timeout times its retry count "
        "(NCCL_IB_TIMEOUT, NCCL_IB_RETRY_CNT) well above "
        "the time that a reroute takes. Adaptive routing with self-healing (SHIELD) lets switches "
        "avoid a dead link without waiting for the manager.";
    return;
  }
  finding.evidence["failover"] = "self-healed";
  if (conduct.link_returned != nullptr) {
    finding.summary +=
        fmt::format(" {}; the link of {} came back by itself.", silence_text(conduct),
                    model->topology.label(conduct.link_returned->port));
    finding.advice =
        "A link that drops and returns usually has a bad cable or transceiver: read its counters "
        "with perfquery, and replace it.";
    return;
  }
  finding.summary += fmt::format(
      " {}, yet traffic resumed, which points to adaptive routing or switch self-healing (SHIELD).",
      silence_text(conduct));
  if (!conduct.in_sight && !conduct.lost)
    finding.summary +=
        " A reroute shows only on the manager's own link, so one cannot be ruled out.";
  finding.advice =
      conduct.lost
          ? "Restart the subnet manager, and run a standby: without one the next failure may not "
            "heal. Then find the failed link with iblinkinfo."
          : "Find the failed link with iblinkinfo, since traffic now shares the links that remain. "
            "The subnet manager's log shows whether it rerouted at that time.";
}

void judge_failure(const SubnetModel* model, const ManagerConduct& conduct, Finding& finding) {
  finding.evidence["failover"] = "none";
  if (conduct.update != nullptr) {
    finding.summary += fmt::format(" The subnet manager {}. Traffic still did not resume.",
                                   rewrite_text(*model, conduct));
    finding.advice =
        "Check with ibtracert that the peer can still be reached. If it can, the retries ran out "
        "before the reroute: raise the QP's timeout (NCCL_IB_TIMEOUT).";
    return;
  }
  finding.summary += fmt::format(" {}, and no failover took place.", silence_text(conduct));
  const bool has_own_reason = finding.evidence.value("likely_reason", "") == "pkey";
  if (conduct.lost) {
    finding.advice =
        "Restart the subnet manager, and run a standby on another host or a switch: with none, "
        "nothing routes around a failed link. Then find that link with iblinkinfo.";
  } else if (!has_own_reason) {
    finding.advice =
        "Check that the peer's port is Active (ibstat) and its process alive, that a subnet "
        "manager answers (sminfo), and that the route is whole (ibtracert SLID DLID).";
  }
}

}  // namespace

void add_failover_verdicts(const Facts& facts, std::vector<Finding>& findings) {
  const SubnetModel* model = facts.subnet.model.get();
  for (Finding& finding : findings) {
    const bool resumed = finding.rule == "outage";
    if ((!resumed && finding.rule != "no-response") || finding.hosts.empty() ||
        !finding.hosts.front().is_lid())
      continue;
    const ManagerConduct conduct =
        model == nullptr ? ManagerConduct{} : conduct_during(*model, finding, finding.span);
    (resumed ? judge_recovery : judge_failure)(model, conduct, finding);
    if (finding.evidence.contains("packets_waiting"))
      finding.evidence["packets_lost"] = Json(finding.evidence["packets_waiting"]);
    finding.evidence["manager_in_sight"] = conduct.in_sight || conduct.lost;
    if (conduct.update != nullptr)
      finding.evidence["reroute_frame"] = conduct.update->span.first.frame;
  }
}

}  // namespace rdmascope
