#include "rules/loss_counters.h"
#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

bool is_storm(const ReplayBurst& burst, const Verdicts& out) {
  return static_cast<double>(burst.rewinds) >= out.threshold("min_rewinds") &&
         static_cast<double>(burst.resent_packets) >= out.threshold("min_packets") &&
         100.0 * burst.resent_packets >= out.threshold("min_percent") * burst.packets;
}

struct Storm {
  std::vector<StreamId> streams;
  ReplayBurst burst;
  Sightings rewinds;
  Nanos time_lost = 0;
  /// These two are of the whole streams, which the burst may be only a part of.
  std::uint64_t naks = 0;
  std::uint64_t all_rewinds = 0;
  bool answers_in_sight = false;

  void include(const Stream& stream) {
    streams.push_back(stream.id);
    add_time(time_lost, stream.time_spent.nak_recovery + stream.time_spent.timeout);
    naks += stream.naks;
    answers_in_sight |= stream.response_packets != 0 || stream.ambiguous;
  }
};

std::map<HostPair, Storm> find_storms(const Facts& facts, const Verdicts& out) {
  std::map<HostPair, Storm> storms;
  for (const StreamLosses& lossy : facts.transport.losses) {
    const Stream& stream = facts.streams[lossy.stream];
    const HostPair hosts{stream.src, stream.dst};
    const ReplayBurst& together = facts.transport.host_pairs.at(hosts).worst_burst;
    const ReplayBurst& own = is_storm(lossy.worst_burst, out) ? lossy.worst_burst : lossy.replays;
    const Span& span = lossy.replays.span;
    const bool takes_part = is_storm(together, out) && lossy.replays.rewinds != 0 &&
                            span.first.frame <= together.span.last.frame &&
                            span.last.frame >= together.span.first.frame;
    if (!takes_part && !is_storm(own, out)) continue;
    Storm& storm = storms[hosts];
    storm.include(stream);
    storm.all_rewinds += lossy.replays.rewinds;
    if (is_storm(together, out)) {
      storm.burst = together;
    } else {
      storm.burst.span.include(own.span);
      storm.burst.rewinds += own.rewinds;
      storm.burst.resent_packets += own.resent_packets;
      storm.burst.packets += own.packets;
    }
    if (storm.streams.size() <= Sightings::most_frames) storm.rewinds.add(lossy.rewinds);
  }
  return storms;
}

void check_storms(const Facts& facts, const Policy&, Verdicts& out) {
  for (const auto& [hosts, storm] : find_storms(facts, out)) {
    const ReplayBurst& burst = storm.burst;
    Finding finding = out.about(hosts.first, hosts.second, storm.streams);
    finding.span = burst.span;
    for (const FrameNumber frame : storm.rewinds.frames) {
      if (frame >= burst.span.first.frame && frame <= burst.span.last.frame)
        finding.frames.push_back(frame);
    }
    finding.time_lost = storm.time_lost;
    finding.symptom.along.count = std::max<std::uint64_t>(burst.rewinds, 1);
    const bool whole = burst.rewinds >= storm.all_rewinds;
    finding.summary = fmt::format(
        "{} of {} were sent again {}, in {}{}.", percent(burst.resent_packets, burst.packets),
        counted(burst.packets, "packet"), out.when(burst.span), counted(burst.rewinds, "rewind"),
        whole && storm.naks != 0 ? " after " + counted(storm.naks, "NAK") : "");
    if (burst.resent_packets >= 2 * burst.rewinds) {
      finding.summary += fmt::format(" Each replayed {}, on average.",
                                     counted(burst.resent_packets / burst.rewinds, "packet"));
    }
    if (!whole && storm.naks != 0) {
      finding.summary += fmt::format(
          " The whole capture has {} and {} on {}.", counted(storm.all_rewinds, "rewind"),
          counted(storm.naks, "NAK"), storm.streams.size() == 1 ? "this QP" : "these QPs");
    }
    finding.counters = loss_counters(facts, finding, out);
    // A NAK brings its resend within a round trip, but an RNR NAK only after the wait that it
    // names.
    constexpr Nanos usual_rnr_wait = 500 * microsecond;
    if (!storm.answers_in_sight &&
        storm.time_lost / static_cast<Nanos>(std::max<std::uint64_t>(burst.rewinds, 1)) >=
            usual_rnr_wait) {
      finding.severity = Severity::warning;
      finding.confidence = Confidence::medium;
      finding.summary +=
          " The answers are not in the capture, and a receiver with no buffer posted would cause "
          "the same waits and replays.";
    }
    finding.evidence = {
        {"packets", burst.packets},
        {"retransmitted_packets", burst.resent_packets},
        {"retransmitted_share", static_cast<double>(burst.resent_packets) / burst.packets},
        {"rewinds", burst.rewinds},
        {"naks", storm.naks}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule retransmission_storm{
    .id = "retransmission-storm",
    .severity = Severity::error,
    .meaning = "Rewind after rewind replays a large share of the traffic.",
    .details =
        "One lost packet makes the sender go back and repeat its whole window, so a loss rate of "
        "1% can double the traffic. The rule looks at the worst stretch of each stream, and of all "
        "streams between two hosts together, so that a short storm stands out in a long capture. "
        "Replays that RNR NAKs, an outage or a silent peer explain do not count. It is a warning "
        "where the answers are out of sight and RNR NAKs could explain the waits.",
    .advice =
        "Remove the loss or the reordering behind it. Against loss, put RoCE in a class of its own "
        "with PFC on every hop, and "
        "enable ECN so that senders slow down first. On a fabric that is lossy by design, enable "
        "selective repeat.",
    .blame =
        "Whatever loses or reorders packets between {0} and {1}; this capture cannot tell where. "
        "Captures at both ends, compared with `rdmascope path`, would show that.",
    .grouping = {.by = Grouping::By::loss_rate,
                 .what = "Senders went back and replayed their window",
                 .sums = {"packets", "retransmitted_packets", "rewinds", "naks"},
                 .combine =
                     [](Json& whole, const Json&) {
                       whole["retransmitted_share"] =
                           whole.value("retransmitted_packets", 0.0) / whole.value("packets", 1.0);
                     }},
    .thresholds = {{"min_rewinds", 5, "Rewinds in the stretch."},
                   {"min_packets", 16, "Packets sent again in the stretch."},
                   {"min_percent", 10, "Their share of the stretch's data packets."}},
    .explains = {"storage-slow", "storage-stall", "job-straggler"},
    .reads = topic::streams,
    .grows_with = {{"resent packets", &Totals::retransmitted_packets}},
    .prepare =
        [](const Rule& rule, const Policy& policy, FactsOptions& options) {
          options.replay_share = threshold_under(policy, rule, "min_percent") / 100;
          options.enough_rewinds = threshold_under(policy, rule, "min_rewinds");
        },
    .check = check_storms};

}  // namespace rdmascope::rules
