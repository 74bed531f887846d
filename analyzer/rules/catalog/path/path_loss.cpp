#include <algorithm>

#include "rules/path_findings.h"

namespace rdmascope::rules {
namespace {

std::string lost_kinds(const Crossing& crossing) {
  const std::uint64_t requests =
      crossing.counts.lost - crossing.lost_responses - crossing.lost_cnps;
  if (requests == crossing.counts.lost) return "";
  std::vector<std::string> kinds;
  if (requests > 0) kinds.push_back(counted(requests, "request"));
  if (crossing.lost_responses > 0) kinds.push_back(counted(crossing.lost_responses, "response"));
  if (crossing.lost_cnps > 0) kinds.push_back(counted(crossing.lost_cnps, "CNP"));
  return " (" + listed(kinds) + ")";
}

Finding loss_on(const Facts& facts, const Verdicts& out, const Crossing& crossing) {
  const CrossingCounts& counts = crossing.counts;
  Finding finding = finding_at(facts, out, crossing, crossing.losses, crossing.lossy_qps);
  finding.summary =
      fmt::format("{} of {} ({}) passed {} {} and never reached {}{}.", grouped(counts.lost),
                  counted(counts.sent(), "packet"), percent(counts.lost, counts.sent()),
                  facts.path.points[crossing.from].label, out.when(finding.span),
                  facts.path.points[crossing.to].label, lost_kinds(crossing));
  if (counts.matched > 0 && counts.lost >= 3 && crossing.smallest_lost > crossing.largest_matched) {
    finding.summary += fmt::format(
        " Each was of {} or more, and nothing over {} got through, which points to an MTU.",
        counted(crossing.smallest_lost, "byte"), grouped(crossing.largest_matched));
  }
  if (const PathPoint& point = facts.path.points[crossing.to]; point.rdma_packets == 0) {
    finding.confidence = Confidence::medium;
    finding.summary += fmt::format(
        " The sender kept retrying. {} has other traffic of these hosts and no RDMA at all, so "
        "this holds only if that capture can see RDMA.",
        point.label);
  } else if (crossing.confirmed_losses > 0) {
    finding.summary += fmt::format(" NAKs or resends confirm {}.",
                                   crossing.confirmed_losses == counts.lost
                                       ? "it"
                                       : grouped(crossing.confirmed_losses) + " of them");
  } else {
    finding.confidence = Confidence::medium;
    finding.summary += fmt::format(
        " No NAK or resend singles that out, but {} shows little sign of missing packets.",
        facts.path.points[crossing.to].label);
  }
  if (counts.undetermined > 0) {
    finding.summary +=
        fmt::format(" Of {} more, the captures cannot tell.", grouped(counts.undetermined));
  }
  finding.summary +=
      fmt::format(" Frame numbers are those of {}.", facts.path.points[crossing.from].label);
  finding.evidence.update({{"lost_packets", counts.lost},
                           {"confirmed_packets", crossing.confirmed_losses},
                           {"undetermined_packets", counts.undetermined},
                           {"sent_packets", counts.sent()}});
  return finding;
}

}  // namespace

extern const Rule path_loss{
    .id = "path-loss",
    .severity = Severity::warning,
    .meaning = "Packets pass one capture point and never reach the next.",
    .details =
        "Only `rdmascope path` checks this, in both directions, while both points were capturing. "
        "A packet that was acknowledged without a resend was missed by the capture, and does not "
        "count. Where a capture misses packets, only losses that a NAK or a resend confirms count. "
        "A flow that one point never sees has taken another route, unless its sender keeps "
        "retrying in vain.",
    .advice =
        "Read the discard and FCS counters of the switch ports between the two points. Buffer "
        "discards mean that this traffic is not lossless there, or lacks headroom; FCS errors mean "
        "a cable or an optic; ACL or MTU drops mean the configuration.",
    .grouping = {.by = Grouping::By::culprit,
                 .sums = {"lost_packets", "confirmed_packets", "undetermined_packets",
                          "sent_packets"}},
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout", "no-response", "outage",
                 "iwarp-tcp-stall", "storage-slow", "storage-stall"},
    .reads = topic::path | topic::streams,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      std::vector<const Crossing*> lossy;
      for_each_crossing(facts.path, out, [&](const Crossing& crossing) {
        if (crossing.losses) {
          lossy.push_back(&crossing);
        } else if (crossing.counts.undetermined > 0) {
          out.inconclusive(fmt::format(
              "{} cannot be told from packets that the capture missed, {}. Capture with a short "
              "snap length and a larger buffer (tcpdump -s 128 -B 262144).",
              counted(crossing.counts.undetermined, "possible loss", "possible losses"),
              place_of(facts.path, crossing)));
        }
      });
      std::stable_sort(lossy.begin(), lossy.end(),
                       [](auto* a, auto* b) { return a->counts.lost > b->counts.lost; });
      for (const Crossing* crossing : lossy) out.add(loss_on(facts, out, *crossing));
    }};

}  // namespace rdmascope::rules
