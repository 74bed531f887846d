#include <algorithm>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// By the storm rule's own thresholds, so that the two agree.
std::set<StreamId> streams_in_storms(const Facts& facts, const Policy& policy) {
  const Rule* storm = find_rule("retransmission-storm");
  if (storm == nullptr || facts.totals.retransmitted_packets == 0) return {};
  const HostNames names;
  Diagnosis diagnosis;
  Verdicts verdicts{*storm, facts, policy, names, diagnosis};
  storm->check(facts, policy, verdicts);
  std::set<StreamId> streams;
  for (const Finding& finding : diagnosis.findings)
    streams.insert(finding.streams.begin(), finding.streams.end());
  return streams;
}

Finding not_ecn_capable(const Lanes& lanes, std::string_view setting, const Verdicts& out) {
  Finding finding = about_lanes(lanes, out);
  finding.summary =
      fmt::format("{} not ECN-capable, so no switch can ask the sender to slow down. {}",
                  counted(packets_in(lanes), "data packet is", "data packets are"), setting);
  finding.evidence = {{"not_ect_packets", packets_in(lanes)}};
  return finding;
}

void check_ecn_disabled(const Facts& facts, const Policy& policy, Verdicts& out) {
  const std::set<StreamId> storms = streams_in_storms(facts, policy);
  std::set<const ClassTraffic*> paused;
  for (const Pauses& pauses : facts.fabric.pauses) {
    for (const ClassTraffic* lane : lanes_held_by(pauses, facts)) paused.insert(lane);
  }
  Lanes under_pauses;
  Lanes in_storms;
  Lanes wiped;
  Lanes against_policy;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    if (hosts.plan.congestion_control == CongestionControl::none) return;
    for (const ClassTraffic* lane : hosts.data) {
      if (lane->carrier != Carrier::roce_v2 || lane->ecn_capable || hosts.is_light(*lane)) continue;
      const auto in_storm = [&](StreamId id) { return storms.contains(id); };
      const auto capable = [&](auto* ack) { return ack->src == lane->dst && ack->ecn_capable; };
      if (paused.contains(lane)) {
        under_pauses.push_back(lane);
      } else if (std::any_of(lane->streams.begin(), lane->streams.end(), in_storm)) {
        in_storms.push_back(lane);
      } else if (!hosts.acks.empty() &&
                 std::all_of(hosts.acks.begin(), hosts.acks.end(), capable)) {
        wiped.push_back(lane);
      } else if (hosts.plan.congestion_control == CongestionControl::dcqcn) {
        against_policy.push_back(lane);
      }
    }
  });
  const auto report = [&](const Lanes& lanes, Severity severity, std::string_view setting) {
    if (lanes.empty()) return;
    Finding finding = not_ecn_capable(lanes, setting, out);
    finding.severity = severity;
    out.add(std::move(finding));
  };
  report(under_pauses, Severity::warning, "Their priority is being paused instead.");
  report(in_storms, Severity::warning,
         "If congestion is behind their retransmission storm, dropping was the only signal left.");
  report(wiped, Severity::note,
         "The ACKs coming back are, so either the sender is set up differently or a switch wipes "
         "the ECN bits.");
  report(against_policy, Severity::note, "The policy expects DCQCN.");
}

}  // namespace

extern const Rule ecn_disabled{
    .id = "ecn-disabled",
    .severity = Severity::warning,
    .meaning = "RoCE data is not ECN-capable, so congestion can only end in pauses or drops.",
    .details =
        "A warning when the data's priority is paused or it suffers a retransmission storm. With "
        "neither it is a note, and only when the policy expects DCQCN or the ACKs are ECN-capable "
        "while the data is not. `congestion_control = \"none\"` turns the rule off, for fabrics "
        "that run on PFC alone.",
    .advice =
        "Set the low two bits of the traffic class to 2 (106 for DSCP 26), enable roce_rp and "
        "roce_np on both NICs, and check that no switch rewrites the whole ToS byte.",
    .check = check_ecn_disabled};

}  // namespace rdmascope::rules
