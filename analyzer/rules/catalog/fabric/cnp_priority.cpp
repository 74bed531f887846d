#include <algorithm>
#include <map>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

bool share_a_queue(const ClassTraffic& a, const ClassTraffic& b, Trust trust) {
  if (a.marking == b.marking) return true;
  // Only a known map, and a known choice between tag and DSCP, can put two markings in one queue.
  const bool either_field = trust == Trust::unknown && (a.marking.pcp > 0 || b.marking.pcp > 0);
  if (either_field || a.priority.assumed() || b.priority.assumed()) {
    return !a.marking.conflicts_with(b.marking) && a.marking.dscp == b.marking.dscp;
  }
  return a.priority.value == b.priority.value;
}

/// The words that follow "N CNPs carry DSCP 26", or none.
std::string cnp_complaint(const ClassTraffic& cnps, const Conversation& hosts, Trust trust) {
  const ClassPlan& plan = hosts.plan;
  const std::optional<std::uint8_t>& dscp = cnps.marking.dscp;
  if (plan.cnp_dscp && dscp && !plan.cnp_dscp->contains(*dscp)) {
    return "but the policy asks for DSCP " + codes_text(*plan.cnp_dscp);
  }
  if (plan.cnp_priorities && !plan.cnp_priorities->contains(cnps.priority.value)) {
    return "but the policy asks for priority " + codes_text(*plan.cnp_priorities);
  }
  if (plan.cnp_dscp || plan.cnp_priorities) return {};
  const bool with_data =
      std::any_of(hosts.data.begin(), hosts.data.end(), [&](const ClassTraffic* data) {
        return data->is_roce() && !hosts.is_light(*data) && share_a_queue(cnps, *data, trust);
      });
  return with_data ? "which is the data's class" : "";
}

void check_cnp_priority(const Facts& facts, const Policy& policy, Verdicts& out) {
  if (facts.totals.cnps == 0) return;
  std::map<std::pair<ClassMarking, std::string>, TrafficList> groups;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    for (const ClassTraffic* traffic : hosts.cnps) {
      std::string words = cnp_complaint(*traffic, hosts, policy.trust);
      if (!words.empty()) groups[{traffic->marking, std::move(words)}].push_back(traffic);
    }
  });
  for (const auto& [key, group] : groups) {
    Finding finding = about_traffic(group, out);
    finding.identify_by(marking_key(key.first));
    finding.summary = fmt::format(
        "{} {}, {}. Outside a strict queue of their own, CNPs wait behind the congestion that they "
        "report.",
        counted(packets_in(group), "CNP carries", "CNPs carry"), marking_text(key.first),
        key.second);
    finding.filter = "rdma.cnp && " + frames_filter(finding.span);
    finding.evidence = {{"cnps", packets_in(group)}, {"priority", group[0]->priority.value}};
    if (key.first.dscp) finding.evidence["dscp"] = *key.first.dscp;
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule cnp_priority{
    .id = "cnp-priority",
    .severity = Severity::warning,
    .meaning = "CNPs travel in the data's class, or outside the one that the policy gives them.",
    .details =
        "A CNP that is queued or paused with the data arrives too late to prevent the next pause. "
        "With `cnp_dscp` or `cnp_priorities` in the policy, only those are checked. Without, any "
        "class but the data's will do: priorities 6 and 7 are both in common use.",
    .advice =
        "On the receiving NICs, send CNPs with DSCP 48, and map it to a strict-priority queue on "
        "every switch. The kernel's mlx5 has np_cnp_dscp and np_cnp_prio in "
        "/sys/kernel/debug/mlx5/PCI/cc_params; NVIDIA's own driver has cnp_dscp and cnp_802p_prio "
        "in "
        "/sys/class/net/DEV/ecn/roce_np.",
    .blame =
        "The CNP class that the receiving NICs are set to, or a switch that rewrites it. A capture "
        "on a receiver's own link tells which.",
    .reads = topic::traffic_classes,
    .check = check_cnp_priority};

}  // namespace rdmascope::rules
