#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

std::string marks_filter(const CongestedPair& pair) {
  const std::string frames = frames_filter(pair.unanswered.span);
  if (pair.infiniband) return "rdma.bth.fecn == 1 && " + frames;
  const bool ipv4 = pair.src.is_ipv4();
  return fmt::format("{1} == 3 && {0}.src == {2} && {0}.dst == {3} && {4}", ipv4 ? "ip" : "ipv6",
                     ipv4 ? "ip.dsfield.ecn" : "ipv6.tclass.ecn", pair.src.text(), pair.dst.text(),
                     frames);
}

Finding unanswered_marks(const CongestedPair& pair, const Verdicts& out) {
  const Sightings& marks = pair.unanswered;
  const std::string receiver = out.host(pair.dst);
  Finding finding = out.about(pair.src, pair.dst, pair.streams);
  finding.summary = fmt::format(
      "{} marked {} reached {} {}, and no {} came back, though its other return traffic is in the "
      "capture.",
      counted(marks.count, "packet"), pair.infiniband ? "FECN" : "CE", receiver,
      out.when(marks.span), pair.infiniband ? "BECN or CNP" : "CNP");
  finding.summary +=
      pair.cnps ? fmt::format(" It sent {} at other times.", counted(pair.cnps.count, "CNP"))
                : fmt::format(" The marks are on {} of the data.",
                              percent(marks.count, std::max(marks.count, pair.data_packets)));
  finding.cite(marks);
  finding.filter = marks_filter(pair);
  finding.evidence = {{"ce_packets", pair.marks.count},
                      {"unanswered_marks", marks.count},
                      {"unanswered_s", to_seconds(marks.span.duration())},
                      {"cnps", pair.cnps.count},
                      {"data_packets", pair.data_packets}};
  if (pair.infiniband) {
    finding.advice =
        "Switches mark with FECN, so enable congestion control on the adapters too, from the "
        "subnet manager.";
    return finding;
  }
  finding.counters = {out.counter(CounterId::ce_received, pair.dst)};
  if (std::has_single_bit(pair.priorities)) {
    finding.advice = fmt::format(
        "On {}, enable ECN notification. With NVIDIA's own driver that is `echo 1 > "
        "/sys/class/net/DEV/ecn/roce_np/enable/{}`; the kernel's mlx5 lacks that file, and follows "
        "the firmware's ROCE_CC_PRIO_MASK. If np_cnp_sent already rises there, CNPs are dropped or "
        "take another link: check the queue and the ACLs for their DSCP. Soft-RoCE never sends "
        "CNPs.",
        receiver, std::countr_zero(pair.priorities));
  }
  return finding;
}

/// One finding for all the senders that a receiver leaves without CNPs.
Finding silent_receiver(const std::vector<const CongestedPair*>& pairs, bool notifies,
                        const Verdicts& out) {
  const CongestedPair& worst = **std::max_element(pairs.begin(), pairs.end(), [](auto* a, auto* b) {
    return a->unanswered.count < b->unanswered.count;
  });
  Finding finding = unanswered_marks(worst, out);
  finding.identify_by(worst.dst.text());
  if (notifies && !worst.cnps) {
    finding.confidence = Confidence::medium;
    finding.summary += " It does notify other senders, so these CNPs may take another link.";
  } else if (worst.receiver_remote && !worst.cnps) {
    finding.confidence = Confidence::medium;
    finding.summary +=
        " A router lies between it and the capture point, so its CNPs may take another path than "
        "its ACKs.";
  }
  if (finding.confidence == Confidence::high) {
    finding.blame_host(worst.dst);
    finding.blame = fmt::format("The NIC of {}, which sends no CNP for the marks that it gets.",
                                out.host(worst.dst));
  } else {
    finding.blame = fmt::format(
        "Probably the NIC of {}, unless its CNPs take another link. A capture on its own link "
        "would tell.",
        out.host(worst.dst));
  }
  for (const CongestedPair* pair : pairs) {
    if (pair == &worst) continue;
    finding.hosts.push_back(pair->src);
    finding.streams.insert(finding.streams.end(), pair->streams.begin(), pair->streams.end());
    finding.span.include(pair->unanswered.span);
  }
  if (pairs.size() > 1)
    finding.summary += fmt::format(" Marks on the data of {} went unanswered too.",
                                   counted(pairs.size() - 1, "more sender"));
  finding.evidence["senders"] = pairs.size();
  return finding;
}

void check_missing_cnps(const Facts& facts, const Policy& policy, Verdicts& out) {
  const double least_marks = out.threshold("min_marks");
  const double least_span = out.threshold("min_span_ms") * millisecond;
  std::set<Address> notifiers;
  std::map<Address, std::vector<const CongestedPair*>> unanswered;
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    if (pair.cnps) notifiers.insert(pair.dst);
  }
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    const Sightings& marks = pair.unanswered;
    if (!marks || pair.born_marked ||
        policy.plan_for(pair.src, pair.dst).congestion_control == CongestionControl::none) {
      continue;
    }
    const bool notifies = notifiers.contains(pair.dst);
    const auto lasted =
        static_cast<double>(pair.cnps ? pair.unanswered_for : marks.span.duration());
    // A CNP does not wait in the data's queues.
    const Nanos round_trip = round_trip_of(pair.streams, facts, &LatencySummary::least);
    double patience = std::max(least_span, 2.0 * round_trip);
    if (notifies) {
      // Pacing of up to 4 ms can be configured, and may be shared between senders.
      const Durations& gaps = pair.cnp_gap;
      const double usual = gaps.count > 1 ? 1.0 * (gaps.total - gaps.most) / (gaps.count - 1) : 0;
      patience = std::max(5 * patience, 10 * usual);
    }
    const double needed = notifies && !pair.cnps ? 10 * least_marks : least_marks;
    const bool enough = marks.count >= needed && lasted >= patience;
    if (!enough && notifies) continue;
    const Span& back = pair.return_traffic;
    const double due = std::min(patience, static_cast<double>(marks.span.duration()) / 2);
    if (back.empty() || static_cast<double>(back.last.time - marks.span.first.time) < due) {
      out.inconclusive(
          fmt::format("{} got marked packets, but the capture holds nothing that it sent back "
                      "once a CNP was due. Capture both directions.",
                      out.host(pair.dst)));
    } else if (!enough) {
      out.inconclusive(fmt::format(
          "No CNP followed {} over {}, which is too little to judge. Capture longer under load.",
          counted(marks.count, "mark"), human_duration(marks.span.duration())));
    } else {
      unanswered[pair.dst].push_back(&pair);
    }
  }
  for (const auto& [receiver, pairs] : unanswered) {
    out.add(silent_receiver(pairs, notifiers.contains(receiver), out));
  }
}

}  // namespace

extern const Rule missing_cnp{
    .id = "missing-cnp",
    .severity = Severity::error,
    .meaning = "A switch marked packets as congested, and the receiver never told the sender.",
    .details =
        "Judged between two hosts, since a NIC may send one CNP for many marks and QPs. For a READ "
        "the requester is the receiver; on native InfiniBand, FECN and BECN stand for CE and CNP. "
        "The receiver's return traffic must be in the capture. One that does send CNPs at other "
        "times gets five times as long, and ten of its usual gaps. Marks on ACKs and datagrams, "
        "packets that hosts send as CE, and CNPs with no marks, are not its concern. "
        "`congestion_control = \"none\"` turns the rule "
        "off.",
    .advice =
        "Enable ECN notification on the receiving NIC for this priority "
        "(with NVIDIA's own driver, /sys/class/net/DEV/ecn/roce_np/enable/PRIORITY). If it already "
        "sends CNPs, check the "
        "queue and the ACLs for their DSCP.",
    .thresholds = {{"min_marks", 10, "Marks in a row with no CNP"},
                   {"min_span_ms", 1, "The time over which they come; at least two round trips"}},
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout", "pause-without-ecn"},
    .reads = topic::congestion,
    .checklist = {{CheckLine::cnps_return}, {CheckLine::pfc_last_resort, 2, CheckRole::suggests}},
    .check = check_missing_cnps};

}  // namespace rdmascope::rules
