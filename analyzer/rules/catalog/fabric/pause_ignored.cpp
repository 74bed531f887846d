#include <algorithm>

#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

std::size_t headroom_step(const Pauses& pauses, const Verdicts& out) {
  // On a slow link, the frames already being sent take longer than any cable.
  constexpr double bits_in_flight = 8 * 32'000;
  const double headroom = std::max(out.threshold("headroom_us") * microsecond,
                                   bits_in_flight / pauses.speed.bits_per_second * second);
  return std::lower_bound(headroom_steps.begin(), headroom_steps.end() - 1, headroom) -
         headroom_steps.begin();
}

void check_ignored_pauses(const Facts& facts, const Policy&, Verdicts& out) {
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (pauses.unplaced_packets >= out.threshold("min_packets")) {
      out.inconclusive(fmt::format(
          "{} passed while {} had {} paused. No traffic is addressed to that MAC and the capture "
          "is one-way, so the data either ignores the pauses or travels the same way as they do. "
          "Capture both directions.",
          counted(pauses.unplaced_packets, "packet"), device_text(pauses.sender, facts, out),
          priority_text(pauses.priority)));
    }
    const std::size_t step = headroom_step(pauses, out);
    const Overrun& overrun = pauses.overruns[step];
    if (!overrun.keeps_going() || overrun.packets < out.threshold("min_packets")) continue;
    if (pauses.overrun_doubtful) {
      out.inconclusive(fmt::format(
          "Traffic passes during the pauses from {} if the link runs at {}, but not if "
          "it is faster. Give --link-speed.",
          device_text(pauses.sender, facts, out), human_rate(pauses.speed.bits_per_second)));
      continue;
    }
    if (pauses.resumes_may_be_missing) {
      out.inconclusive(fmt::format(
          "Traffic passes during a few of the pauses from {}, as it would if the capture had "
          "missed the frames that ended them. Capture again.",
          device_text(pauses.sender, facts, out)));
      continue;
    }
    const ClassTraffic* lead = heaviest(traffic_held_by(pauses, facts));
    Finding finding = about_pauses(pauses, facts, out);
    finding.cite(pauses.late_packets.first);
    finding.cite(pauses.late_packets.last);
    finding.cite(pauses.requests.span.first);
    finding.summary = fmt::format(
        "{} kept sending on a paused priority: {} passed more than {} into a pause, {}.{}",
        lead != nullptr ? device_text(lead->src_mac, facts, out) : "Its neighbour",
        counted(overrun.packets, "packet"), human_duration(headroom_steps[step]),
        out.when(pauses.late_packets.empty() ? finding.span : pauses.late_packets),
        speed_caveat(pauses.speed));
    if (lead != nullptr && lead->priority.assumed() && pauses.priority != all_priorities) {
      finding.summary +=
          fmt::format(" It may be mapping {} to another priority.", marking_text(lead->marking));
    }
    if (lead != nullptr && pauses.direction_known)
      blame_device(lead->src_mac, "which does not stop when it is paused", facts, out, finding);
    if (!pauses.direction_known) finding.confidence = Confidence::medium;
    finding.filter = frames_filter(finding.span);
    finding.evidence["late_packets"] = overrun.packets;
    finding.evidence["headroom_s"] = to_seconds(headroom_steps[step]);
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule pause_ignored{
    .id = "pause-ignored",
    .severity = Severity::error,
    .meaning = "A sender keeps transmitting on a paused priority, well past any headroom.",
    .details =
        "Packets already in flight follow every pause, so only those later than the headroom "
        "count, and they must come at a quarter or more of the traffic's mean rate. A pause "
        "addresses the traffic sent to its source MAC; where that MAC is a switch port's, both "
        "directions must carry on. With no stated link speed, the packets must be late even for "
        "400 Gb/s. Raise the headroom for links longer than a kilometre.",
    .advice =
        "Enable PFC for this priority on the sending port (`dcb pfc set dev DEV prio-pfc 3:on`), "
        "and check that it maps the traffic to the same priority as its neighbour does. A PFC "
        "watchdog that has tripped also ignores pauses.",
    .blame =
        "The port at the other end of the paused link. A capture of both directions of that link "
        "would name it.",
    .thresholds = {{"headroom_us", 20, "Rounded up to 10, 20, 50, 100, 200, 500, 1000 or 2000"},
                   {"min_packets", 8, "Packets later than that"}},
    .explains = {"pfc-storm", "packet-loss", "retransmission-storm", "ack-timeout"},
    .reads = topic::pauses | topic::traffic_in_pauses,
    .doubt_leaves_unproven = true,
    .checklist = {{CheckLine::lossless_priority, 6}},
    .check = check_ignored_pauses};

}  // namespace rdmascope::rules
