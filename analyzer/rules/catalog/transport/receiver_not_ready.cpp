#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

void check_receiver_not_ready(const Facts& facts, const Policy&, Verdicts& out) {
  auto groups = losses_by_hosts(facts, {LossCause::receiver_not_ready});
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    if (!pair.orphan_rnr_naks) continue;
    PairLosses& group = groups[hosts];
    std::tie(group.src, group.dst) = hosts;
    group.total.events.add(pair.orphan_rnr_naks);
  }
  for (const auto& [hosts, waits] : groups) {
    const LossTally& total = waits.total;
    if (static_cast<double>(total.events.count) < out.threshold("min_events")) continue;
    Finding finding = finding_about(waits, out);
    finding.summary =
        fmt::format("{} had no receive buffer posted, and sent {} {}.", out.host(waits.dst),
                    counted(total.events.count, "RNR NAK"), out.when(total.events.span));
    if (total.longest_wait != 0) {
      finding.summary +=
          fmt::format(" It asked for waits of {}; the sender lost {} and resent {}.",
                      human_duration(total.longest_wait), human_duration(total.time_lost),
                      counted(total.resent_packets, "packet"));
    }
    finding.summary += " The network is not at fault.";
    finding.symptom.along.count = total.events.count;
    finding.blame_host(waits.dst);
    finding.blame = fmt::format("The application on {}, which posts its receives too late.",
                                out.host(waits.dst));
    // A shorter wait is no cure where it is short already, or the sender does not keep to it.
    const auto waits_made = static_cast<Nanos>(total.events.count) - 1;
    const bool cut_short = waits_made > 0 && waits.streams.size() == 1 &&
                           total.time_lost / waits_made < total.shortest_wait / 2;
    if (total.longest_wait <= millisecond || cut_short)
      finding.advice = "Post more receives, and post them sooner, or use a shared receive queue.";
    finding.counters = {out.counter(CounterId::no_receive_buffer, waits.dst),
                        out.counter(CounterId::rnr_naks_received, waits.src)};
    finding.evidence = {{"rnr_naks", total.events.count},
                        {"rnr_wait_s", to_seconds(total.longest_wait)},
                        {"retransmitted_packets", total.resent_packets}};
    out.add(std::move(finding));
  }
  if (!sees_any_feedback(facts)) out.inconclusive(one_way_reason);
}

}  // namespace

extern const Rule receiver_not_ready{
    .id = "receiver-not-ready",
    .severity = Severity::warning,
    .meaning = "The receiving application had no buffer posted, so the sender had to wait.",
    .details =
        "Each RNR NAK makes the sender wait for the time that it names. Timer code 0, which "
        "rdma_cm sets, is the longest: 655 ms. The replays, and the sequence NAKs behind an RNR "
        "NAK, are not loss. On-demand paging can cause RNR NAKs too.",
    .advice =
        "Post more receives, and post them sooner. Shorten the wait by setting min_rnr_timer to 12 "
        "(0.64 ms) with ibv_modify_qp on the receiver.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"rnr_naks", "retransmitted_packets"}},
    .thresholds = {{"min_events", 1,
                    "Fewer RNR NAKs than this between two hosts are passed over."}},
    .explains = {"storage-slow", "storage-stall"},
    .reads = topic::streams,
    .grows_with = {{"RNR NAKs", &Totals::rnr_naks}},
    .check = check_receiver_not_ready};

}  // namespace rdmascope::rules
