#include <algorithm>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {

extern const Rule retransmission_storm;

namespace {

/// By the storm rule's own thresholds, so that the two agree.
std::set<StreamId> streams_in_storms(const Facts& facts, const Policy& policy) {
  if (facts.totals.retransmitted_packets == 0) return {};
  const HostNames names;
  Diagnosis diagnosis;
  Verdicts verdicts{retransmission_storm, policy, names, facts.streams, 0, diagnosis};
  retransmission_storm.check(facts, policy, verdicts);
  std::set<StreamId> streams;
  for (const Finding& finding : diagnosis.findings)
    streams.insert(finding.streams.begin(), finding.streams.end());
  return streams;
}

Finding not_ecn_capable(const TrafficList& group, std::string_view setting, const Verdicts& out) {
  Finding finding = about_traffic(group, out);
  finding.summary =
      fmt::format("{} not ECN-capable, so no switch can ask the sender to slow down. {}",
                  counted(packets_in(group), "data packet is", "data packets are"), setting);
  finding.evidence = {{"not_ect_packets", packets_in(group)}};
  return finding;
}

void check_ecn_disabled(const Facts& facts, const Policy& policy, Verdicts& out) {
  const std::set<StreamId> storms = streams_in_storms(facts, policy);
  std::set<const ClassTraffic*> paused;
  for (const Pauses& pauses : facts.fabric.pauses) {
    for (const ClassTraffic* traffic : traffic_held_by(pauses, facts)) paused.insert(traffic);
  }
  TrafficList under_pauses;
  TrafficList in_storms;
  TrafficList wiped;
  TrafficList against_policy;
  for_each_conversation(facts, policy, [&](const Conversation& hosts) {
    if (hosts.plan.congestion_control == CongestionControl::none) return;
    for (const ClassTraffic* traffic : hosts.data) {
      if (traffic->carrier != Carrier::roce_v2 || traffic->ecn_capable || hosts.is_light(*traffic))
        continue;
      const auto in_storm = [&](StreamId id) { return storms.contains(id); };
      const auto capable = [&](auto* ack) { return ack->src == traffic->dst && ack->ecn_capable; };
      if (paused.contains(traffic)) {
        under_pauses.push_back(traffic);
      } else if (std::any_of(traffic->streams.begin(), traffic->streams.end(), in_storm)) {
        in_storms.push_back(traffic);
      } else if (!hosts.acks.empty() &&
                 std::all_of(hosts.acks.begin(), hosts.acks.end(), capable)) {
        wiped.push_back(traffic);
      } else if (hosts.plan.congestion_control == CongestionControl::dcqcn) {
        against_policy.push_back(traffic);
      }
    }
  });
  const auto report = [&](const TrafficList& group, const char* variant, Severity severity,
                          std::string_view setting) {
    if (group.empty()) return;
    Finding finding = not_ecn_capable(group, setting, out);
    finding.identify_by(variant);
    finding.severity = severity;
    out.add(std::move(finding));
  };
  report(under_pauses, "paused", Severity::warning, "Their priority is being paused instead.");
  report(in_storms, "storm", Severity::warning,
         "If congestion is behind their retransmission storm, dropping was the only signal left.");
  report(wiped, "wiped", Severity::note,
         "The ACKs coming back are, so either the sender is set up differently or a switch wipes "
         "the ECN bits.");
  report(against_policy, "policy", Severity::note, "The policy expects DCQCN.");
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
        "Set the low two bits of the traffic class to 2 (106 for DSCP 26), enable DCQCN "
        "on both NICs, and check that no switch rewrites the whole ToS byte.",
    .blame =
        "The senders' traffic class, or a switch that wipes the ECN bits. A capture on a sender's "
        "own link tells which. This is a setting, and not the source of the congestion.",
    .reads = topic::traffic_classes | topic::pauses | topic::streams,
    .checklist = {{CheckLine::ecn_marks}, {CheckLine::pfc_last_resort, 1, CheckRole::suggests}},
    .check = check_ecn_disabled};

}  // namespace rdmascope::rules
