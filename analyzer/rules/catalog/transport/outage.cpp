#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

bool is_outage(const StallGroup& group, const Verdicts& out) {
  const Stall& worst = *group.worst;
  const auto retries = static_cast<double>(worst.retries.count);
  const auto silent = std::count_if(group.stalls.begin(), group.stalls.end(),
                                    [](const Stall* stall) { return stall->peer_silent; });
  // One packet may be lost twice by chance, but hardly a whole window.
  const bool window_vanished = worst.peer_silent && group.packets_waiting > 1;
  return retries >= out.threshold("min_retries") + (window_vanished ? 0 : 1) ||
         static_cast<double>(silent) >= out.threshold("min_streams");
}

void report_outage(const StallGroup& group, Verdicts& out) {
  Finding finding = finding_about(group, out);
  const Stall& worst = *group.worst;
  finding.summary = fmt::format(
      "Nothing got through for {}, {}. {} waited through {}, every {}; then traffic resumed.",
      human_duration(group.span.duration()), out.when(group.span),
      counted(group.packets_waiting, "packet"), counted(worst.retries.count, "retry", "retries"),
      human_duration(worst.interval));
  finding.evidence["duration_s"] = to_seconds(group.span.duration());
  for (const Stall* stall : group.stalls) {
    if (stall->path_change.empty()) continue;
    finding.summary += fmt::format(" Meanwhile {}, a sign of a new path.", stall->path_change);
    finding.evidence["path_change"] = stall->path_change;
    break;
  }
  finding.counters = {{"local_ack_timeout_err", out.host(group.src)},
                      {"link_downed", "each port on the path"}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule outage{
    .id = "outage",
    .severity = Severity::warning,
    .meaning = "Progress stopped, across several retries or streams, and later resumed.",
    .details =
        "The length runs from the first unanswered packet to the first answer, so the path itself "
        "may have "
        "come back up to one timeout sooner. A tap beyond the break sees only a pause, which it "
        "cannot tell "
        "from an idle sender.",
    .advice =
        "Look in the switch and host logs for a link flap or a routing change at that time. Keep "
        "the QP's timeout "
        "and retry count high enough to outlast a reroute.",
    .thresholds =
        {{"min_retries", 2,
          "Retries of one stream; one more is needed if only a single packet was waiting."},
         {"min_streams", 3, "Or streams that time out together while the peer answers none."}},
    .explains = {"ack-timeout", "packet-loss"},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const StallGroup& group : stall_groups(facts, true)) {
        if (is_outage(group, out)) report_outage(group, out);
      }
    }};

}  // namespace rdmascope::rules
