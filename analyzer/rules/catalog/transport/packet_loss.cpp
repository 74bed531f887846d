#include <algorithm>

#include "rules/loss_counters.h"
#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

/// In their words, {0} is the requester and {1} the responder.
constexpr NamedCause loss_places[] = {
    {LossCause::lost_before_tap, "lost_before_tap", "between {0} and the capture point"},
    {LossCause::lost_after_tap, "lost_after_tap", "between the capture point and {1}"},
    {LossCause::corrupted, "corrupted", "to a bad CRC"},
    {LossCause::response_lost_before_tap, "read_responses_lost_before_tap",
     "among READ responses, between {1} and the capture point"},
    {LossCause::response_lost_after_tap, "read_responses_lost_after_tap",
     "among READ responses, between the capture point and {0}"},
    {LossCause::lost_somewhere, "side_unknown", "at a place that the capture does not show"},
};

void report_glimpsed_resends(const PairLosses& loss, Verdicts& out) {
  Finding finding = finding_about(loss, out);
  finding.severity = Severity::note;
  finding.confidence = Confidence::medium;
  finding.summary = fmt::format(
      "{} sent again {}. The capture holds only part of these hosts' packets and none of their "
      "NAKs, so it cannot tell loss from reordering.",
      counted(loss.total.resent_packets, "packet was", "packets were"), out.when(finding));
  finding.advice = fmt::format(
      "Capture both directions at the port of {}, where a late packet still arrives "
      "and a lost one does not.",
      out.host(loss.dst));
  finding.evidence = {{"loss_events", loss.total.events.count},
                      {"side", "unknown"},
                      {"retransmitted_packets", loss.total.resent_packets}};
  out.add(std::move(finding));
}

Symptom loss_symptom(const PairLosses& loss) {
  const std::uint64_t before = loss.count(LossCause::response_lost_before_tap);
  const std::uint64_t after = loss.count(LossCause::response_lost_after_tap);
  return {.along = {loss.total.events.count - before - after,
                    loss.count(LossCause::lost_before_tap) + loss.count(LossCause::corrupted),
                    loss.count(LossCause::lost_after_tap)},
          .against = {before + after, before, after}};
}

/// Whether the data that was lost is RoCE on priority 0, where nothing says that this is meant.
bool is_in_default_class(const Facts& facts, const Policy& policy, const PairLosses& loss) {
  if (loss.src.is_lid() || policy.plan_for(loss.src, loss.dst).lossless_priorities) return false;
  return std::ranges::all_of(loss.streams,
                             [&](StreamId id) { return facts.fabric.priorities_of(id) == 1; });
}

/// `overflows` says that the loss looks like a full queue of the default class.
void report_repaired_loss(const Facts& facts, const WeighedLosses& weighed, bool overflows,
                          Verdicts& out) {
  const PairLosses& loss = weighed.lost;
  Finding finding = finding_about(loss, out);
  const std::uint64_t events = loss.total.events.count;
  const std::uint64_t before =
      loss.count(LossCause::lost_before_tap) + loss.count(LossCause::response_lost_before_tap);
  const std::uint64_t after =
      loss.count(LossCause::lost_after_tap) + loss.count(LossCause::response_lost_after_tap);
  const std::uint64_t corrupted = loss.count(LossCause::corrupted);
  finding.evidence = {{"loss_events", events},
                      {"side", before + corrupted != 0 ? (after != 0 ? "both" : "before-tap")
                               : after != 0            ? "after-tap"
                                                       : "unknown"},
                      {"retransmitted_packets", loss.total.resent_packets}};
  std::vector<std::string> places;
  for (const NamedCause& place : loss_places) {
    const std::uint64_t count = loss.count(place.kind);
    if (count == 0) continue;
    finding.evidence[place.key] = count;
    const std::string where =
        fmt::format(fmt::runtime(place.words), out.host(loss.src), out.host(loss.dst));
    places.push_back(count == events ? where : fmt::format("{} {}", grouped(count), where));
  }
  finding.summary = fmt::format(
      "Packets were lost {} {}{} {}.", events == 1 ? "once" : grouped(events) + " times",
      out.when(finding), places.size() > 1 ? ":" : ",", listed(places, places.size()));
  if (loss.total.resent_packets != 0) {
    finding.summary += fmt::format(
        " {} sent again.", counted(loss.total.resent_packets, "packet was", "packets were"));
  }
  if (weighed.side_hidden) {
    finding.summary +=
        " The capture misses packets itself, so an original's absence does not place its loss.";
  } else if (loss.count(LossCause::lost_somewhere) == events) {
    finding.confidence = Confidence::medium;
    finding.summary +=
        " No NAK for them is in the capture, so an early timer or an unready receiver could also "
        "be the cause.";
  }
  const bool reads = loss.count(LossCause::response_lost_before_tap) +
                         loss.count(LossCause::response_lost_after_tap) !=
                     0;
  if (reads) {
    finding.counters = {out.counter(CounterId::implied_naks, loss.src),
                        out.counter(CounterId::duplicate_requests, loss.dst)};
  } else {
    finding.counters = loss_counters(facts, finding, out);
  }
  if (overflows) {
    finding.advice =
        "The data travels in the default class, priority 0, which is rarely lossless: give RoCE a "
        "class with PFC and ECN (NCCL_IB_TC=106 for DSCP 26). If the loss stays, read the discard "
        "and CRC counters of the switch ports on the path.";
  }
  finding.symptom = loss_symptom(loss);
  const auto& [along, against, kind] = finding.symptom;
  const bool near_src = along.near_source + against.near_destination == events;
  if (near_src || along.near_destination + against.near_source == events) {
    finding.blame = fmt::format(
        "The network between the capture point and {0}; this capture cannot tell which link. A "
        "second capture nearer to {0}, compared with this one by `rdmascope path`, would narrow "
        "that down.",
        out.host(near_src ? loss.src : loss.dst));
  }
  out.add(std::move(finding));
}

bool capture_is_known_to_drop(const Facts& facts) {
  const auto& interfaces = facts.capture.interfaces;
  return facts.totals.capture_missed_packets != 0 || facts.capture.frames_left_out != 0 ||
         std::any_of(interfaces.begin(), interfaces.end(),
                     [](const auto& each) { return each.dropped.value_or(0) != 0; });
}

void report_unreliable_gaps(const Facts& facts, const PairLosses& gaps, Verdicts& out) {
  std::uint64_t seen = 0;
  for (const StreamId id : gaps.streams) seen += facts.streams[id].packets;
  const std::uint64_t missing = gaps.total.events.count;
  if (capture_is_known_to_drop(facts) || missing > seen) {
    out.inconclusive(
        "UC streams have PSN gaps, but this capture drops or samples packets itself, and UC has no "
        "ACK to tell the two apart");
    return;
  }
  Finding finding = finding_about(gaps, out);
  finding.summary = fmt::format(
      "{} missing from UC traffic {}, lost before the tap unless the capture dropped them. UC "
      "never resends, so the receiver discards each message that lacks a packet.",
      counted(missing, "packet is", "packets are"), out.when(finding.span));
  finding.variant = "uc";
  finding.symptom.along = {missing, missing};
  finding.confidence = Confidence::medium;
  finding.evidence = {{"loss_events", missing},
                      {"side", "before-tap"},
                      {"lost_before_tap", missing},
                      {"retransmitted_packets", 0}};
  out.add(std::move(finding));
}

/// A sequence NAK follows each RNR NAK, and a capture may begin between the two.
bool may_follow_unseen_rnr(const Facts& facts, const PairLosses& loss, const PairLosses& unready) {
  const Span& span = loss.total.events.span;
  return loss.total.events.count == 1 && span.first.frame < unready.total.events.span.first.frame &&
         span.first.time - facts.census.span.first.time <= unready.total.longest_wait;
}

void combine_loss_sides(Json& whole, const Json& part) {
  const std::string own = whole.value("side", "unknown");
  const std::string other = part.value("side", "unknown");
  if (other != "unknown" && other != own) whole["side"] = own == "unknown" ? other : "both";
}

void check_packet_loss(const Facts& facts, const Policy& policy, Verdicts& out) {
  const auto losses = weigh_losses(facts);
  const auto reordered = losses_by_hosts(facts, {LossCause::reordered});
  const auto unready = losses_by_hosts(facts, {LossCause::receiver_not_ready});
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    const Sightings& signs =
        pair.orphan_sequence_naks ? pair.orphan_sequence_naks : pair.orphan_resends;
    // NAKs from before two QPs were paired are most likely like those that followed.
    if (!signs || losses.contains(hosts) || reordered.contains(hosts) || unready.contains(hosts))
      continue;
    Finding finding = out.about(pair.src, pair.dst);
    finding.cite(signs);
    finding.summary = fmt::format(
        "{} {} show loss, but the requests that they answer cannot be identified in this capture.",
        counted(signs.count, pair.orphan_sequence_naks ? "sequence NAK" : "resent READ response"),
        out.when(signs.span));
    finding.counters = {out.counter(
        pair.orphan_sequence_naks ? CounterId::out_of_sequence : CounterId::duplicate_requests,
        pair.dst)};
    finding.evidence = {
        {"loss_events", signs.count}, {"side", "unknown"}, {"side_unknown", signs.count}};
    finding.symptom.along.count = signs.count;
    if (!pair.orphan_sequence_naks) std::swap(finding.symptom.along, finding.symptom.against);
    out.add(std::move(finding));
  }
  for (const auto& [hosts, weighed] : losses) {
    if (weighed.like_reordering.total.events) {
      out.inconclusive(
          "late packets draw NAKs here, and the other NAKs may be for late or for lost ones; "
          "capture at the receiver's port");
    }
    const std::uint64_t events = weighed.lost.total.events.count;
    if (events == 0 || static_cast<double>(events) < out.threshold("min_events")) continue;
    if (const auto rnr = unready.find(hosts);
        rnr != unready.end() && may_follow_unseen_rnr(facts, weighed.lost, rnr->second)) {
      out.inconclusive(
          "the capture begins with a resend that an earlier RNR NAK may have caused; start it "
          "sooner");
    } else if (weighed.glimpsed) {
      report_glimpsed_resends(weighed.lost, out);
    } else {
      const bool congested = facts.totals.cnps + facts.totals.ce_packets != 0;
      report_repaired_loss(facts, weighed,
                           congested && is_in_default_class(facts, policy, weighed.lost), out);
    }
  }
  for (const auto& [hosts, gaps] : losses_by_hosts(facts, {LossCause::unreliable_gap})) {
    report_unreliable_gaps(facts, gaps, out);
  }
  std::uint64_t undetermined = 0;
  for (const StreamLosses& lossy : facts.transport.losses) undetermined += lossy.undetermined.count;
  if (undetermined != 0) {
    out.inconclusive(
        fmt::format("{} missing, with no ACK, NAK or resend to say whether the network or the "
                    "capture dropped them; capture both directions, for longer",
                    counted(undetermined, "PSN is", "PSNs are")));
  }
}

}  // namespace

extern const Rule packet_loss{
    .id = "packet-loss",
    .severity = Severity::warning,
    .meaning = "The network lost packets, as a NAK or a resend confirms.",
    .details =
        "A PSN gap alone is no loss: one that is acknowledged and never resent was only missed by "
        "the capture. If the original passed the tap and was then asked for again, it was lost "
        "after the tap; if it never passed, before, unless the capture misses enough packets to "
        "explain that. Beside the sender, reordering further on can look "
        "the same as loss. It is a note where the tap sees only part of the data and no NAK. "
        "Replays after an RNR NAK do not count. On UC nothing confirms a gap, so "
        "it counts unless the capture is known to drop packets.",
    .advice =
        "Read the discard and CRC counters of the switch ports on the path, to find the one that "
        "drops. CRC errors mean a cable or optics; discards, that RoCE's class is not "
        "trusted, or lacks PFC or pause headroom (mlnx_qos -i DEVICE). A capture at each end, "
        "compared with `rdmascope path`, places the loss too.",
    .blame =
        "The network between {0} and {1}; this capture cannot tell which link. Captures at both "
        "ends, compared with `rdmascope path`, would narrow it down.",
    .grouping = {.by = Grouping::By::loss_rate,
                 .what = "Packets were lost",
                 .sums = {"loss_events", "retransmitted_packets", "lost_before_tap",
                          "lost_after_tap", "corrupted", "read_responses_lost_before_tap",
                          "read_responses_lost_after_tap", "side_unknown"},
                 .combine = combine_loss_sides},
    .thresholds = {{"min_events", 1, "Fewer losses than this between two hosts are passed over."}},
    .explains = {"retransmission-storm", "ack-timeout", "storage-slow", "storage-stall",
                 "job-straggler"},
    .reads = topic::streams,
    .grows_with = {{"sequence NAKs", &Totals::sequence_naks}},
    .checklist = {{CheckLine::lossless_priority, 0, CheckRole::suggests}},
    .check = check_packet_loss};

}  // namespace rdmascope::rules
