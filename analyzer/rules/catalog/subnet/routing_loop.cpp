#include "rules/rule.h"
#include "rules/subnet_wording.h"

namespace rdmascope::rules {
namespace {

void report_loop(const Facts& facts, const RouteFault& fault, Verdicts& out) {
  const Topology& topology = facts.subnet.model->topology;
  Finding finding = route_finding(topology, fault, facts.census.span.last);
  finding.summary[0] = 'P';
  finding.blame_network();
  finding.blame = "The forwarding tables of the switches in the loop, and so whatever wrote them.";
  finding.summary += fault.ended.frame == 0 ? " It is still so when the capture ends."
                                            : fmt::format(" That lasted {}, {}.",
                                                          human_duration(finding.span.duration()),
                                                          out.when(finding.span));
  Json& cycle = finding.evidence["cycle"] = Json::array();
  for (const PortRef exit : fault.cycle) cycle.push_back(port_json(topology, exit));
  out.add(std::move(finding));
}

}  // namespace

extern const Rule routing_loop{
    .id = "routing-loop",
    .severity = Severity::error,
    .meaning = "The forwarding tables send a LID round in a circle.",
    .details =
        "An LRH has no hop limit, so such packets hold buffers until a switch times them out, and "
        "they stall other traffic on the same links. Loops are judged once a sweep has finished, "
        "or at the end if no manager acts: a passing loop during a reroute is normal. Every table "
        "entry and link of the circle must be in the capture.",
    .advice =
        "Make the subnet manager sweep (pkill -HUP opensm). If the loop returns, look for a second "
        "master, for failed table writes in its log, or for a stale file under the 'file' routing "
        "engine.",
    .explains = {"no-response", "outage", "ack-timeout"},
    .reads = topic::subnet,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      if (!facts.subnet.model) return;
      const SubnetModel& model = *facts.subnet.model;
      if (model.cut_smps != 0) return out.inconclusive(cut_smps_reason);
      for (const RouteFault& fault : model.route_faults) {
        if (fault.kind == RouteEnd::loop) report_loop(facts, fault, out);
      }
      for (const RouteFault& fault : model.unsettled_faults) {
        if (fault.kind != RouteEnd::loop) continue;
        return out.inconclusive(
            fmt::format("{}, but the capture ends before the subnet manager has had time to "
                        "finish; capture for longer",
                        fault_text(model.topology, fault)));
      }
    }};

}  // namespace rdmascope::rules
