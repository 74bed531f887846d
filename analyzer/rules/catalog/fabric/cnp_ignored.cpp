#include <algorithm>
#include <map>

#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

enum class Reaction { slowed, ignored, unmeasured, behind_queue, maybe_settled };

/// CNPs this close leave DCQCN no time to recover between them.
constexpr Nanos dense_cnp_gap = 105 * microsecond;

/// `remote` is for a sender beyond a router.
Reaction reaction_to(const CnpRun& run, bool remote, const Verdicts& out) {
  if (run.rate_during == 0 || run.lowest_rate == 0) return Reaction::unmeasured;
  const double kept = 1 - out.threshold("min_slowdown_percent") / 100;
  if (run.rate_during < kept * run.best_rate || run.lowest_rate < kept * kept * run.best_rate ||
      run.cut > (1 - kept) / 2) {
    return Reaction::slowed;
  }
  // A rate limit cannot show in a sender that is nearly idle.
  if (run.best_rate < out.threshold("min_rate_mbps") * 1e6) return Reaction::unmeasured;
  // After a long quiet spell α is small, and the first cuts may not reach the rate in use.
  if (run.modelled_remainder > 0.02) return Reaction::unmeasured;
  const Nanos gap = run.cnps.span.duration() / static_cast<Nanos>(run.cnps.count);
  const bool seen_before = run.lead_in >= 100 * microsecond && run.lead_in / 3 >= gap;
  const bool outlasts_queue =
      run.cnps.span.duration() >= out.threshold("queue_drain_ms") * millisecond;
  // What follows a pause of a switch's port is that switch's backlog, at the link's speed.
  if (remote && run.paused) return Reaction::behind_queue;
  if (run.behind_queue && (run.paused || !(seen_before || outlasts_queue)))
    return Reaction::behind_queue;
  // A sender that was slowed before the capture began hovers around its fair share.
  const bool steady = run.lowest_rate >= 0.9 * run.best_rate && run.cut < 0.02;
  // With sparser CNPs it recovers between them, and where QPs share a link, a cut need not show.
  const bool every_few_packets = run.rate_during / 8 * to_seconds(gap) <= 128'000;
  const bool ignored = gap <= dense_cnp_gap ? seen_before || steady
                                            : steady && ((run.paused && gap <= 2 * dense_cnp_gap) ||
                                                         (seen_before && every_few_packets));
  return ignored ? Reaction::ignored : Reaction::maybe_settled;
}

struct SenderRecord {
  std::vector<const CongestedFlow*> ignoring;
  std::size_t slowed = 0;
  const char* doubt = nullptr;
};

Finding ignored_cnps(const std::vector<const CongestedFlow*>& flows, const Verdicts& out) {
  const CongestedFlow& worst = **std::max_element(flows.begin(), flows.end(), [](auto* a, auto* b) {
    return a->longest_run.cnps.count < b->longest_run.cnps.count;
  });
  std::vector<StreamId> streams;
  streams.reserve(flows.size());
  for (const CongestedFlow* flow : flows) streams.push_back(flow->stream);
  Finding finding = out.about(worst.src, worst.dst, std::move(streams));
  finding.identify_by(worst.src.text());
  finding.blame_host(worst.src);
  finding.blame = fmt::format("The NIC of {}, which does not slow down when it is told to.",
                              out.host(worst.src));
  const CnpRun& run = worst.longest_run;
  const std::string sender = out.host(worst.src);
  finding.summary = fmt::format(
      "{} got {} for one QP {} and went on at {}{}, against {} at best. DCQCN would have cut the "
      "rate by up to half at each, so it is off on that NIC, or another congestion control runs.",
      sender, counted(run.cnps.count, "CNP"), out.when(run.cnps.span), human_rate(run.rate_during),
      run.paused ? " when not paused" : "", human_rate(run.best_rate));
  if (flows.size() > 1) finding.summary += fmt::format(" {} of its QPs do the same.", flows.size());
  finding.cite(run.cnps);
  for (const CongestedFlow* flow : flows) finding.span.include(flow->longest_run.cnps.span);
  finding.filter = "(rdma.cnp || rdma.bth.becn == 1) && " + frames_filter(finding.span);
  if (run.behind_queue) finding.confidence = Confidence::medium;
  finding.counters = {out.counter(CounterId::cnps_ignored, finding.hosts.front()),
                      out.counter(CounterId::cnps_handled, finding.hosts.front()).instead()};
  finding.evidence = {{"cnps", run.cnps.count},
                      {"rate_bps", run.rate_during},
                      {"best_rate_bps", run.best_rate},
                      {"measured_cut", worst.measured_cut},
                      {"expected_cut", worst.expected_cut}};
  return finding;
}

bool plainly_slows(const CongestedFlow& flow) {
  const CnpRun& run = flow.longest_run;
  // Behind a queue, a flow also slows when others join it.
  if (run.behind_queue) return false;
  return (run.lowest_rate > 0 && run.lowest_rate < 0.6 * run.best_rate) ||
         (flow.cuts_measured >= 3 && flow.measured_cut >= 0.1);
}

void check_ignored_cnps(const Facts& facts, const Policy& policy, Verdicts& out) {
  std::map<Address, SenderRecord> senders;
  absl::flat_hash_map<HostPair, const CongestedPair*> pairs;
  for (const CongestedPair& pair : facts.fabric.congested_pairs)
    pairs[{pair.src, pair.dst}] = &pair;
  for (const CongestedFlow& flow : facts.fabric.congested_flows) {
    const auto pair = pairs.find({flow.src, flow.dst});
    // Loss and replays move the rate too, so CNPs that come with NAKs show no reaction either way.
    if (pair == pairs.end() || pair->second->naks_explain_cnps()) continue;
    if (flow.cnps != 0 && plainly_slows(flow))
      out.confirm(out.host(flow.src) + " slows down after CNPs.");
    if (flow.longest_run.cnps.count < out.threshold("min_cnps") || !flow.longest_run.cnps ||
        policy.plan_for(flow.src, flow.dst).congestion_control == CongestionControl::none) {
      continue;
    }
    SenderRecord& sender = senders[flow.src];
    const Reaction reaction = reaction_to(flow.longest_run, pair->second->sender_remote, out);
    if (reaction == Reaction::ignored) sender.ignoring.push_back(&flow);
    if (reaction == Reaction::slowed) ++sender.slowed;
    if (reaction == Reaction::behind_queue) {
      sender.doubt =
          "its packets come out of a queue, which hides their rate. Capture on its own link";
    } else if (reaction == Reaction::maybe_settled) {
      sender.doubt =
          "it may have slowed earlier, or recover between them. Read rp_cnp_handled there";
    }
  }
  for (const auto& [address, sender] : senders) {
    if (sender.ignoring.size() > sender.slowed) {
      out.add(ignored_cnps(sender.ignoring, out));
    } else if (sender.doubt != nullptr && sender.slowed == 0) {
      out.inconclusive(
          fmt::format("{} gets CNPs and keeps its pace, but {}.", out.host(address), sender.doubt));
    }
  }
}

}  // namespace

extern const Rule cnp_ignored{
    .id = "cnp-ignored",
    .severity = Severity::warning,
    .meaning = "A sender gets CNP after CNP and does not slow down.",
    .details =
        "Compares a QP's rate during its longest run of CNPs with the best that it ever sustained, "
        "leaving out paused and idle time. It holds back when any dip follows the CNPs, when most "
        "of the host's QPs do slow, and when the sender may have settled at its share before the "
        "capture began. Where marks pass the tap, the rate is a queue's and not the sender's, so "
        "the run must outlast any queue and meet no pause. The sender's own link is the best place "
        "to look. CNPs that only accompany NAKs are not judged.",
    .advice =
        "Enable the DCQCN reaction point on the sending NIC for this priority "
        "(with NVIDIA's own driver, /sys/class/net/DEV/ecn/roce_rp/enable/PRIORITY; otherwise the "
        "firmware's ROCE_CC_PRIO_MASK), and check that its minimum rate is not set near the "
        "link's. "
        "If another congestion control is meant to run, set `congestion_control = \"none\"`.",
    .thresholds = {{"min_cnps", 16, "CNPs in close succession to one QP"},
                   {"min_slowdown_percent", 20, "The fall in rate that counts as a reaction"},
                   {"min_rate_mbps", 50, "The sending rate below which no reaction is expected"},
                   {"queue_drain_ms", 2, "The longest that a switch queue can hide a reaction"}},
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout"},
    .reads = topic::congestion | topic::sending_rates,
    .checklist = {{CheckLine::senders_react}, {CheckLine::pfc_last_resort, 3, CheckRole::suggests}},
    .check = check_ignored_cnps};

}  // namespace rdmascope::rules
