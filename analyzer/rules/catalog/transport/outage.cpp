#include <algorithm>
#include <cmath>

#include "rules/loss_counters.h"
#include "rules/losses.h"
#include "rules/manager_conduct.h"
#include "rules/subnet_names.h"

namespace rdmascope::rules {
namespace {

/// The losses that a stream repaired without its timer, whether or not the capture has their NAKs.
double quick_repairs_of(const StreamLosses& lossy) {
  double repairs = 0;
  for (const auto& [cause, tally] : lossy.by_cause) {
    const auto count = static_cast<double>(tally.events.count);
    const bool is_loss = cause == LossCause::lost_before_tap ||
                         cause == LossCause::lost_after_tap || cause == LossCause::corrupted ||
                         cause == LossCause::lost_somewhere;
    if (is_loss) repairs += count;
    if (cause == LossCause::timeout_data_lost) repairs -= count;
  }
  return std::max(repairs, 0.0);
}

/// How often single packets are lost on all the traffic of each host.
class ScatteredLoss {
 public:
  explicit ScatteredLoss(const Facts& facts) {
    for (const Stream& stream : facts.streams) {
      for (const Address& host : {stream.src, stream.dst})
        hosts_[host].packets += static_cast<double>(stream.packets);
    }
    for (const StreamLosses& lossy : facts.transport.losses) {
      const Stream& stream = facts.streams[lossy.stream];
      for (const Address& host : {stream.src, stream.dst})
        hosts_[host].quick_repairs += quick_repairs_of(lossy);
    }
    for (const Stall& stall : facts.transport.stalls) {
      const Stream& stream = facts.streams[stall.stream];
      for (const Address& host : {stream.src, stream.dst}) ++hosts_[host].stalls;
    }
  }

  /// Whether a link that loses packets at that rate would now and then lose as many retries.
  bool explains(const StallGroup& group) const {
    // A retry fails with its last packet, its ACK or its NAK, and NAKs show only some losses.
    constexpr double ways_to_fail = 4;
    constexpr double now_and_then = 0.01;
    const auto further_failures = static_cast<double>(group.worst->retries.count) - 1;
    const auto on_link_of = [&](const Address& host) {
      const Tally& tally = hosts_.at(host);
      const double chance = std::min(0.5, ways_to_fail * tally.quick_repairs / (tally.packets + 1));
      // The end of a real outage may draw a NAK on each stream that it stalled.
      return tally.quick_repairs >= 2 * tally.stalls + 1 &&
             tally.quick_repairs * std::pow(chance, further_failures) >= now_and_then;
    };
    return further_failures > 0 && (on_link_of(group.src) || on_link_of(group.dst));
  }

 private:
  struct Tally {
    double packets = 0;
    double quick_repairs = 0;
    double stalls = 0;
  };
  absl::flat_hash_map<Address, Tally> hosts_;
};

bool is_outage(const StallGroup& group, const ScatteredLoss& loss, const Verdicts& out) {
  const Stall& worst = *group.worst;
  const auto retries = static_cast<double>(worst.retries.count);
  const auto silent = std::count_if(group.stalls.begin(), group.stalls.end(),
                                    [](const Stall* stall) { return stall->peer_silent; });
  // One packet may be lost twice by chance, but hardly a whole window.
  const bool window_vanished = worst.peer_silent && group.packets_waiting > 1;
  return (retries >= out.threshold("min_retries") + (window_vanished ? 0 : 1) &&
          !loss.explains(group)) ||
         static_cast<double>(silent) >= out.threshold("min_streams");
}

/// Says what repaired an InfiniBand path: the subnet manager, or the fabric by itself.
void explain_recovery(const Facts& facts, Finding& finding) {
  const SubnetModel* model = facts.subnet.model.get();
  const ManagerConduct conduct = conduct_during(facts, finding);
  conduct.add_to(finding.evidence);
  if (conduct.update != nullptr) {
    finding.evidence["failover"] = "sm-reroute";
    finding.summary +=
        fmt::format(" The subnet manager repaired the path. It {}.", rewrite_text(*model, conduct));
    finding.advice =
        "Repair the link that failed. Keep the QP's timeout times its retry count "
        "(NCCL_IB_TIMEOUT, NCCL_IB_RETRY_CNT) well above the time that a reroute takes. Adaptive "
        "routing with self-healing (SHIELD) lets switches avoid a dead link without waiting for "
        "the manager.";
    return;
  }
  finding.evidence["failover"] = "self-healed";
  if (conduct.link_returned != nullptr) {
    finding.summary +=
        fmt::format(" {}; the link of {} came back by itself.", silence_text(conduct),
                    label_of(model->topology, conduct.link_returned->port));
    finding.advice =
        "A link that drops and returns usually has a bad cable or transceiver: read its counters "
        "with perfquery, and replace it.";
    return;
  }
  finding.summary += fmt::format(
      " {}, yet traffic resumed, which points to adaptive routing or switch self-healing (SHIELD).",
      silence_text(conduct));
  if (!conduct.in_sight && !conduct.lost)
    finding.summary +=
        " A reroute shows only on the manager's own link, so one cannot be ruled out.";
  finding.advice =
      conduct.lost
          ? "Restart the subnet manager, and run a standby: without one the next failure may not "
            "heal. Then find the failed link with iblinkinfo."
          : "Find the failed link with iblinkinfo, since traffic now shares the links that remain. "
            "The subnet manager's log shows whether it rerouted at that time.";
}

void report_outage(const Facts& facts, const StallGroup& group, Verdicts& out) {
  Finding finding = finding_about(group, out);
  const Stall& worst = *group.worst;
  const Stream& stream = facts.streams[worst.stream];
  const bool sees_answers = stream.response_packets != 0 || stream.ambiguous;
  finding.summary =
      fmt::format("{} for {}, {}. {} waited through {}, {}; then traffic resumed.",
                  sees_answers ? "Nothing got through" : "The sender made no progress",
                  human_duration(group.span.duration()), out.when(group.span),
                  counted(group.packets_waiting, "packet"),
                  counted(worst.retries.count, "retry", "retries"), retry_rhythm(worst));
  if (!sees_answers) {
    finding.confidence = Confidence::medium;
    finding.summary +=
        " The answers are not in the capture, and a receiver with no buffer posted would cause the "
        "same retries.";
    finding.blame = fmt::format(
        "The path between {0} and {1}, or {1} itself. A capture of both directions would tell.",
        out.host(group.src), out.host(group.dst));
  }
  finding.evidence["duration_s"] = to_seconds(group.span.duration());
  for (const Stall* stall : group.stalls) {
    if (!stall->path_change) continue;
    const auto [field, before, after] = *stall->path_change;
    const std::string change =
        fmt::format("the {} went from {} to {}",
                    field == PathChange::Field::ttl ? "TTL" : "UDP source port", before, after);
    finding.summary += fmt::format(" Meanwhile {}, a sign of a new path.", change);
    finding.evidence["path_change"] = change;
    break;
  }
  finding.counters = timeout_counters(group.src, out);
  finding.symptom.along.near_destination = worst.answers_pass_tap ? 0 : 1;
  if (group.src.is_lid()) {
    finding.evidence["packets_lost"] = group.packets_waiting;
    explain_recovery(facts, finding);
  }
  out.add(std::move(finding));
}

}  // namespace

extern const Rule outage{
    .id = "outage",
    .severity = Severity::warning,
    .meaning = "Progress stopped, across several retries or streams, and later resumed.",
    .details =
        "The length runs from the first unanswered packet to the first answer, so the path itself "
        "may have come back up to one timeout sooner. A tap beyond the break sees only a pause, "
        "which it cannot tell from an idle sender. A few failed retries are no outage where the "
        "same "
        "hosts lose enough other packets to explain them. On InfiniBand, the finding says whether "
        "the "
        "subnet manager repaired the path.",
    .advice =
        "Look in the switch and host logs for a link flap or a routing change at that time. Keep "
        "the QP's timeout and retry count high enough to outlast a reroute.",
    .blame =
        "A link or switch between {0} and {1}, or the port of either; this capture cannot tell "
        "which. Captures at both ends, compared with `rdmascope path`, would show that.",
    .grouping = {.by = Grouping::By::interruption,
                 .what = "Nothing got through for a time",
                 .sums = {"packets_waiting", "retransmitted_packets", "packets_lost"}},
    .thresholds =
        {{"min_retries", 2,
          "Retries of one stream; one more is needed if only a single packet was waiting."},
         {"min_streams", 3, "Or streams that time out together while the peer answers none."}},
    .explains = {"ack-timeout", "packet-loss", "storage-slow", "storage-stall", "job-straggler"},
    .reads = topic::streams | topic::stalls,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const double least_streams =
          out.threshold("min_retries") <= 1 ? 1 : out.threshold("min_streams");
      const std::vector<StallGroup> groups = stall_groups(facts, true, least_streams);
      if (groups.empty()) return;
      const ScatteredLoss loss{facts};
      for (const StallGroup& group : groups) {
        if (is_outage(group, loss, out)) report_outage(facts, group, out);
      }
    }};

}  // namespace rdmascope::rules
