#include <map>
#include <tuple>

#include "rules/rule.h"
#include "rules/subnet_names.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

const char* fault_key(RouteEnd kind) {
  if (kind == RouteEnd::cut_off) return "cut-off";
  if (kind == RouteEnd::no_entry) return "no-entry";
  return kind == RouteEnd::dead_port ? "dead-port" : "wrong-node";
}

void report_unreachable(const Facts& facts, const RouteFault& fault, std::size_t switches,
                        Verdicts& out) {
  const SubnetModel& model = *facts.subnet.model;
  const bool lasts = fault.ended.frame == 0;
  Finding finding = route_finding(model.topology, fault, facts.census.span.last);
  finding.evidence["reason"] = fault_key(fault.kind);
  if (switches > 1)
    finding.summary += fmt::format(" The same goes for {}.",
                                   counted(switches - 1, "other switch", "other switches"));
  if (!lasts) {
    finding.summary += fmt::format(" That lasted {}, {}.", human_duration(finding.span.duration()),
                                   out.when(finding.span));
  } else if (fault.kind != RouteEnd::cut_off && model.lasting_loss() != nullptr) {
    finding.summary += " No subnet manager answers, so the table stays as it is.";
    finding.advice = "Start a subnet manager: its first sweep rewrites the tables.";
  } else {
    finding.summary += " It is still so when the capture ends.";
  }
  if (fault.kind != RouteEnd::cut_off) {
    finding.blame_network();
    finding.blame =
        fmt::format("The forwarding table of {}, and not the node that it fails to reach.",
                    label_of(model.topology, fault.place.node));
  } else {
    finding.blame = fmt::format(
        "{} or its link; no capture can tell a dead node from a dead cable.", finding.subject);
    finding.advice =
        "No route can help until the link is back. Check that the node has power and its driver is "
        "loaded, then the cable.";
  }
  out.add(std::move(finding));
}

}  // namespace

extern const Rule unreachable_lid{
    .id = "unreachable-lid",
    .severity = Severity::error,
    .meaning = "A port has lost its last link, or the forwarding tables do not deliver its LID.",
    .details =
        "A table fails a LID when it has no entry for it, or sends it to a port that is down or to "
        "the wrong node. Tables are judged once a sweep has finished, or at the end if no manager "
        "acts; the states in the middle of a bring-up or a reroute do not count. Entries, links "
        "and LIDs that the capture did not show are never a fault. A missing entry counts only on "
        "the way from a host to a host, or from the manager to a switch, since fat-tree and "
        "up/down routing leave other routes out.",
    .advice =
        "Check that a master subnet manager runs (sminfo) and make it sweep (pkill -HUP opensm). "
        "If "
        "the fault stays, read its log for routing errors, and confirm with ibtracert and ibroute.",
    .explains = {"no-response", "outage", "ack-timeout"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      const SubnetModel& model = *facts.subnet.model;
      if (model.cut_smps != 0) out.inconclusive(cut_smps_reason);
      // A LID that the manager has dropped is missing from every table at once.
      std::map<std::tuple<FrameNumber, FrameNumber, std::vector<Lid>>,
               std::vector<const RouteFault*>>
          missing;
      for (const RouteFault& fault : model.route_faults) {
        if (model.cut_smps != 0 && fault.kind != RouteEnd::cut_off) continue;
        if (fault.kind == RouteEnd::no_entry) {
          missing[{fault.found.frame, fault.ended.frame, fault.lids}].push_back(&fault);
        } else if (fault.kind != RouteEnd::loop) {
          report_unreachable(facts, fault, 1, out);
        }
      }
      for (const auto& [key, faults] : missing)
        report_unreachable(facts, *faults[0], faults.size(), out);
      for (const RouteFault& fault : model.unsettled_faults) {
        if (fault.kind == RouteEnd::loop) continue;
        return out.inconclusive(
            fmt::format("{}, but the capture ends before the subnet manager has had time to "
                        "finish; capture for longer",
                        fault_text(model.topology, fault)));
      }
    }};

}  // namespace rdmascope::rules
