#include "run/watch/last_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"

namespace rdmascope::watch {

void carry_findings(const Incidents& incidents, std::uint64_t window, Diagnosis& diagnosis) {
  constexpr std::size_t most_carried = 100;
  std::vector<Finding>& findings = diagnosis.findings;
  std::vector<const Incident*> earlier;
  for (const auto& entry : incidents.all()) {
    const Incident& incident = entry.second;
    if (incident.times_raised != 0 && incident.window != window) earlier.push_back(&incident);
  }
  std::sort(earlier.begin(), earlier.end(), [](const Incident* a, const Incident* b) {
    return std::tie(a->finding.severity, a->alive_at) > std::tie(b->finding.severity, b->alive_at);
  });
  earlier.resize(std::min(earlier.size(), most_carried));
  findings.reserve(findings.size() + earlier.size());
  for (const Incident* incident : earlier) {
    if (std::ranges::count(findings, incident->finding.key, &Finding::key) != 0) continue;
    Finding& finding = findings.emplace_back(incident->finding);
    finding.id = static_cast<std::uint32_t>(findings.size() - 1);
    finding.summary += fmt::format(" This was in an earlier window, whose times count from {}.",
                                   utc_time(incident->window_start));
  }
}

void widen_report(const Summary& summary, const Incidents& incidents, CaptureReport& report) {
  const Status& status = summary.status;
  std::uint64_t raised = 0;
  for (const auto& [rule, count] : incidents.raised()) raised += count;
  std::string account =
      fmt::format("The watch read {} in {} and raised {}. ", counted(status.frames, "frame"),
                  human_duration(summary.elapsed), counted(raised, "incident"));
  account += status.dropped
                 ? fmt::format("The capture dropped {}.", counted(*status.dropped, "frame"))
                 : "How many frames the capture dropped is unknown.";
  if (summary.windows > 1 && !report.span.empty()) {
    account += fmt::format(
        " The streams, checks and figures below are those of its last window, whose times count "
        "from {}.",
        utc_time(report.span.first.time));
  }
  report.overview.insert(report.overview.begin(), std::move(account));
  report.details["watch"] = {
      {"windows", summary.windows},
      {"last_window_start", report.span.empty() ? Json{} : Json(utc_time(report.span.first.time))},
      {"raised", raised},
      {"open", status.open_errors + status.open_warnings},
      {"dropped_frames", status.dropped ? Json(*status.dropped) : Json{}},
      {"clock_steps", status.clock_steps}};
  if (summary.windows == 1) return;
  report.span = summary.span;
  report.totals = summary.totals;
}

}  // namespace rdmascope::watch
