#include "rules/ci/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "rules/rule.h"

namespace rdmascope {

std::string why_unchecked(const Report& report, const CaptureReport& capture,
                          std::string_view rule) {
  if (report.rules_off.contains(rule) ||
      std::count(capture.rules_off.begin(), capture.rules_off.end(), rule) != 0)
    return "The policy turns this rule off.";
  for (const Inconclusive& check : capture.inconclusive) {
    if (check.rule == rule) return check.reason.empty() ? "Inconclusive." : check.reason;
  }
  const std::string_view unread =
      capture.partly_read ? "The file is damaged, and what follows the damage was not read." : "";
  if (const Rule* known = find_rule(rule)) {
    if (known->gate.why_idle != nullptr) {
      const std::string_view idle = known->gate.why_idle(capture);
      return std::string{idle.empty() ? unread : idle};
    }
    if (capture.rules_known && !capture.rules_known->contains(rule))
      return "The release that wrote this report did not have this rule.";
    if ((known->reads & topic::path) != 0 && !capture.traces_path)
      return "Only 'rdmascope path' checks this.";
  }
  const Totals& totals = capture.totals;
  const bool empty = capture.streams.empty() && !capture.details.contains("sflow") &&
                     !capture.details.contains("multipath") &&
                     totals.rdma_packets + totals.pfc_frames + totals.pause_frames == 0;
  return empty ? "The capture holds no RDMA traffic to judge." : std::string{unread};
}

std::vector<std::string> missing_captures(const Report& report) {
  std::vector<std::string> paths;
  for (const CaptureReport& capture : report.captures) {
    paths.insert(paths.end(), capture.missing_captures.begin(), capture.missing_captures.end());
  }
  return paths;
}

std::string missing_captures_sentence(const std::vector<std::string>& paths) {
  std::vector<std::string> names(paths.size());
  std::transform(paths.begin(), paths.end(), names.begin(),
                 [](const std::string& path) { return printable(path); });
  return fmt::format("This run lacks {} that the baseline has: {}.",
                     counted(paths.size(), "capture"), listed(names));
}

std::vector<std::string> note_missing_captures(const Report* baseline, Report& report) {
  std::set<std::string> missing;
  if (baseline == nullptr) {
    for (std::string& path : missing_captures(report)) missing.insert(std::move(path));
  } else {
    for (const CaptureReport& capture : baseline->captures) {
      if (capture.error.empty()) missing.insert(capture.path);
    }
  }
  CaptureReport* first_readable = nullptr;
  for (CaptureReport& capture : report.captures) {
    missing.erase(capture.path);
    if (capture.baseline_path) missing.erase(*capture.baseline_path);
    if (!capture.missing_captures.empty())
      std::erase(capture.overview, missing_captures_sentence(capture.missing_captures));
    capture.missing_captures.clear();
    if (first_readable == nullptr && capture.error.empty()) first_readable = &capture;
  }
  std::vector<std::string> paths{missing.begin(), missing.end()};
  if (!paths.empty() && first_readable != nullptr) {
    first_readable->missing_captures = paths;
    first_readable->overview.push_back(missing_captures_sentence(paths));
  }
  return paths;
}

}  // namespace rdmascope
