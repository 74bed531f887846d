#include "rules/fabric/wording.h"

namespace rdmascope::rules {

extern const Rule global_pause{
    .id = "global-pause",
    .severity = Severity::warning,
    .meaning = "An 802.3x PAUSE stops every class on the link, not just the congested one.",
    .details =
        "CNPs, management and all other traffic wait along with RoCE, and the pause spreads "
        "further than PFC would. Frames that only resume traffic do not count.",
    .advice =
        "Turn link-level flow control off at both ends (`ethtool -A DEV rx off tx off`) and enable "
        "PFC on RoCE's priority in its place.",
    .explains = {"pfc-storm"},
    .reads = topic::pauses,
    .grows_with = {{"PAUSE frames", &Totals::pause_frames}},
    .checklist = {{CheckLine::lossless_priority, 5}, {CheckLine::pfc_last_resort, 4}},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const Pauses& pauses : facts.fabric.pauses) {
        if (pauses.priority != all_priorities) continue;
        Finding finding = about_pauses(pauses, facts, out);
        finding.summary = fmt::format("{} sent {} {}, stopping all traffic towards it for {}.{}",
                                      device_text(pauses.sender, facts, out),
                                      counted(pauses.requests.count, "802.3x PAUSE frame"),
                                      out.when(pauses.requests.span), human_duration(pauses.paused),
                                      speed_caveat(pauses.speed));
        blame_device(pauses.sender, "which has link-level flow control on", facts, out, finding);
        finding.cite(pauses.requests);
        finding.filter = pause_filter(pauses, finding.span);
        finding.time_lost = pauses.paused;
        out.add(std::move(finding));
      }
    }};

}  // namespace rdmascope::rules
