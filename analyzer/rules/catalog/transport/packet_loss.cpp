#include "rules/loss_counters.h"
#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

constexpr NamedCause loss_places[] = {
    {LossCause::lost_before_tap, "lost_before_tap",
     "before the tap (the original never passed it)"},
    {LossCause::lost_after_tap, "lost_after_tap", "after the tap (the original passed it)"},
    {LossCause::corrupted, "corrupted", "to a bad CRC"},
    {LossCause::response_lost_before_tap, "read_responses_lost_before_tap",
     "among READ responses, before the tap"},
    {LossCause::response_lost_after_tap, "read_responses_lost_after_tap",
     "among READ responses, after the tap"},
    {LossCause::lost_somewhere, "side_unknown", "at a place that this tap does not show"},
};

void report_repaired_loss(const Facts& facts, const PairLosses& loss, Verdicts& out) {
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
    places.push_back(count == events ? place.words
                                     : fmt::format("{} {}", grouped(count), place.words));
  }
  finding.summary = fmt::format(
      "Packets were lost {} {}{} {}.", events == 1 ? "once" : grouped(events) + " times",
      out.when(finding), places.size() > 1 ? ":" : ",", listed(places, places.size()));
  if (loss.total.resent_packets != 0) {
    finding.summary += fmt::format(
        " {} sent again.", counted(loss.total.resent_packets, "packet was", "packets were"));
  }
  if (loss.count(LossCause::lost_somewhere) == events) {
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
  finding.confidence = Confidence::medium;
  finding.evidence = {{"loss_events", missing},
                      {"side", "before-tap"},
                      {"lost_before_tap", missing},
                      {"retransmitted_packets", 0}};
  out.add(std::move(finding));
}

void check_packet_loss(const Facts& facts, const Policy&, Verdicts& out) {
  auto losses =
      losses_by_hosts(facts, {LossCause::lost_before_tap, LossCause::lost_after_tap,
                              LossCause::corrupted, LossCause::response_lost_before_tap,
                              LossCause::response_lost_after_tap, LossCause::lost_somewhere});
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    const Sightings& signs =
        pair.orphan_sequence_naks ? pair.orphan_sequence_naks : pair.orphan_resends;
    if (!signs || losses.contains(hosts)) continue;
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
    out.add(std::move(finding));
  }
  for (const auto& [hosts, loss] : losses) {
    if (static_cast<double>(loss.total.events.count) >= out.threshold("min_events"))
      report_repaired_loss(facts, loss, out);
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
        "after the tap; if it never passed, before. Beside the sender, reordering further on looks "
        "the same as loss. Replays after an RNR NAK do not count. On UC nothing confirms a gap, so "
        "it counts unless the capture is known to drop packets.",
    .advice =
        "On each hop on that side of the tap, check that RoCE's class is trusted and has PFC "
        "(mlnx_qos -i DEVICE), then pause headroom, then optics. The switch's discard counters "
        "name the port.",
    .thresholds = {{"min_events", 1, "Fewer losses than this between two hosts are passed over."}},
    .explains = {"retransmission-storm", "ack-timeout"},
    .reads = topic::streams,
    .grows_with = {{"sequence NAKs", &Totals::sequence_naks}},
    .checklist = {{CheckLine::lossless_priority, 0, CheckRole::suggests}},
    .check = check_packet_loss};

}  // namespace rdmascope::rules
