#include "rules/fabric/wording.h"
#include "rules/switch_reports.h"

namespace rdmascope::rules {
namespace {

Finding pause_storm(const Pauses& pauses, const Facts& facts, const Verdicts& out) {
  const Nanos longest = pauses.longest.duration();
  const bool to_the_end = pauses.longest.last.time >= facts.census.span.last.time;
  Finding finding = about_pauses(pauses, facts, out);
  finding.summary = fmt::format(
      "{} kept {} paused for {} without a break, {}{}. In all it sent {} and paused {} of the "
      "capture.{}",
      device_text(pauses.sender, facts, out), priority_text(pauses.priority),
      human_duration(longest), out.when(pauses.longest),
      to_the_end ? ", and had not let go when the capture ended" : "",
      counted(pauses.requests.count, "pause frame"), percent(pauses.paused_percent, 100),
      speed_caveat(pauses.speed));
  finding.cite(pauses.longest.first);
  finding.cite(pauses.longest.last);
  finding.filter = pause_filter(pauses, finding.span);
  finding.time_lost = longest;
  if (!pauses.speed.stated()) finding.confidence = Confidence::medium;
  if (const std::optional<Address> host = host_behind(pauses.sender, facts)) {
    finding.blame_host(*host);
    finding.blame =
        fmt::format("{}, whose NIC sends the pauses. The hosts that it stops are its victims.",
                    out.host(*host));
    finding.advice = fmt::format(
        "{} is not emptying its NIC's buffers: look at its PCIe link, memory and driver. Let the "
        "NIC give up a long pause (`ethtool --set-tunable DEV pfc-prevention-tout 100`), and "
        "enable "
        "the switch's PFC watchdog.",
        out.host(*host));
    finding.counters = {out.counter(CounterId::pause_time_sent, *host, finding.priority)};
  }
  return finding;
}

}  // namespace

extern const Rule pfc_storm{
    .id = "pfc-storm",
    .severity = Severity::error,
    .meaning = "A priority stays paused, unbroken, about as long as a watchdog would allow.",
    .details =
        "Runs the timer that the paused port runs: each frame replaces it, and 0 quanta end it. A "
        "high paused share made of short pauses is congestion and no storm. Pause lengths depend "
        "on the link speed; where that had to be inferred, the finding says so. Hosts and mirror "
        "ports rarely see pause frames, so a capture without any proves nothing. A storm that a "
        "switch's watchdog counts, and reports through sFlow, is raised too.",
    .advice =
        "Follow the pauses to their source: a switch that pauses is itself blocked further on, and "
        "a host that pauses is not draining its NIC. Enable the switch's PFC watchdog and the "
        "NIC's stall prevention (`ethtool --set-tunable DEV pfc-prevention-tout 100`).",
    .blame =
        "The device that sends the pauses or, if that is a switch, whatever blocks it further on. "
        "A capture on its other ports would tell.",
    .thresholds = {{"min_paused_ms", 100, "The length of an unbroken pause"}},
    .explains = {"ack-timeout", "no-response", "outage", "retransmission-storm", "packet-loss",
                 "iwarp-tcp-stall", "storage-slow", "storage-stall", "job-hang", "job-straggler"},
    .reads = topic::pauses,
    .doubt_leaves_unproven = true,
    .checklist = {{CheckLine::pfc_last_resort, 2}},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const double limit = out.threshold("min_paused_ms") * millisecond;
      const Span& capture = facts.census.span;
      for (const Pauses& pauses : facts.fabric.pauses) {
        const auto longest = static_cast<double>(pauses.longest.duration());
        if (longest >= limit) {
          out.add(pause_storm(pauses, facts, out));
        } else if (pauses.longest_if_slow >= limit) {
          out.inconclusive(fmt::format(
              "The pauses from {} would be unbroken on a link slower than {}. Give --link-speed.",
              device_text(pauses.sender, facts, out), human_rate(pauses.speed.bits_per_second)));
        } else if (longest >= limit / 10 && pauses.longest.last.time >= capture.last.time) {
          out.inconclusive(fmt::format(
              "The capture ends {} into an unbroken pause from {}. Capture longer.",
              human_duration(pauses.longest.duration()), device_text(pauses.sender, facts, out)));
        }
      }
      report_counted_storms(facts, out);
    }};

}  // namespace rdmascope::rules
