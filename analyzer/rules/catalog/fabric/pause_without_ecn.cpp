#include <algorithm>
#include <set>

#include "rules/fabric/holdups.h"
#include "rules/fabric/traffic.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// The pauses ended early while fast traffic went on, so something else slowed the senders.
bool only_at_the_start(const Pauses& pauses, const ClassTraffic& traffic) {
  const Nanos duration = traffic.span.duration();
  const bool fast = 8 * static_cast<double>(traffic.bytes) >= 1e9 * to_seconds(duration);
  return fast && pauses.paused < duration / 10 &&
         pauses.requests.span.last.time - traffic.span.first.time < duration / 4;
}

void check_pauses_without_ecn(const Facts& facts, const Policy& policy, Verdicts& out) {
  std::set<HostPair> signalled;
  for (const CongestedPair& pair : facts.fabric.congested_pairs) {
    if (pair.marks || pair.shows_marking()) signalled.emplace(pair.src, pair.dst);
  }
  const auto is_signalled = [&](const ClassTraffic* traffic) {
    return signalled.contains({traffic->src, traffic->dst});
  };
  const auto is_last_resort = [&](const Pauses& pauses) {
    const TrafficList held = traffic_held_by(pauses, facts);
    // A link that is paused for much of its time leans on PFC, whatever ECN does.
    return pauses.paused_percent < 100 * holdup_share &&
           (held.empty() || std::any_of(held.begin(), held.end(), is_signalled));
  };
  if (!signalled.empty() &&
      std::all_of(facts.fabric.pauses.begin(), facts.fabric.pauses.end(), is_last_resort))
    out.confirm("ECN is at work.");
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (pauses.stretches < out.threshold("min_pauses")) continue;
    TrafficList held = traffic_held_by(pauses, facts);
    if (std::any_of(held.begin(), held.end(), is_signalled)) continue;
    std::erase_if(held, [&](const ClassTraffic* traffic) {
      return traffic->carrier != Carrier::roce_v2 || !traffic->ecn_capable ||
             overlap(traffic->span, pauses.requests.span) <= 0 ||
             policy.plan_for(traffic->src, traffic->dst).congestion_control ==
                 CongestionControl::none;
    });
    if (held.empty()) continue;
    const ClassTraffic& lead = *heaviest(held);
    // Pause frames that come against the data prove that the return direction is captured.
    if (!pauses.direction_known && !facts.transport.sees(lead.dst, lead.src)) {
      out.inconclusive(
          "There are pauses and no marks, but CNPs would travel in a direction that the capture "
          "lacks. Capture both directions.");
      continue;
    }
    Finding finding = about_pauses(pauses, facts, out);
    const bool brief = only_at_the_start(pauses, lead);
    if (brief) finding.severity = Severity::note;
    finding.confidence = Confidence::medium;
    finding.summary = fmt::format(
        "{} paused ECN-capable data {} {}, for {} in all, and among {} there is no CE mark and no "
        "CNP for one. {}{}",
        device_text(pauses.sender, facts, out), counted(pauses.stretches, "time"),
        out.when(pauses.requests.span), human_duration(pauses.paused),
        counted(packets_in(held), "data packet"),
        brief ? "The pauses then ceased while the data went on, as under a congestion control "
                "that needs no marks."
              : "Either switches pause before they mark, or the receiver sends no CNP, or other "
                "senders fill the queue. A capture at the receiver tells which.",
        speed_caveat(pauses.speed));
    finding.cite(pauses.requests);
    finding.filter = pause_filter(pauses, finding.span);
    finding.time_lost = pauses.paused;
    finding.evidence["pauses"] = pauses.stretches;
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule pause_without_ecn{
    .id = "pause-without-ecn",
    .severity = Severity::warning,
    .meaning = "ECN-capable data is paused again and again, with no CE mark or CNP.",
    .details =
        "Marks should slow a sender before any queue is long enough for PFC. Upstream of the "
        "congested switch, marks are out of sight and only CNPs show, so there the same picture "
        "comes from a receiver that sends no CNP, or from other senders filling the queue. A "
        "capture at the receiver tells these apart. CNPs that only accompany NAKs do not count. It "
        "is a note where the pauses cease in the first quarter of a fast transfer.",
    .advice =
        "Enable ECN marking on this priority's switch queues, with thresholds below the PFC "
        "threshold. If the receiver counts marks, enable its CNPs. If the NICs run a congestion "
        "control that needs no marks, set `congestion_control = \"none\"`.",
    .blame =
        "The ECN settings of the switches or of the receiver, and not the paused sender. A capture "
        "at the receiver's port tells which.",
    .thresholds = {{"min_pauses", 10, "Separate pauses from one device on one priority"}},
    .reads = topic::pauses | topic::traffic_classes | topic::congestion,
    .grows_with = {{"PFC frames", &Totals::pfc_frames}},
    .checklist = {{CheckLine::ecn_marks, 0, CheckRole::suggests}, {CheckLine::pfc_last_resort, 3}},
    .check = check_pauses_without_ecn};

}  // namespace rdmascope::rules
