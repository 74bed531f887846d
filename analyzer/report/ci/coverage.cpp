#include "report/ci/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace rdmascope {
namespace {

constexpr const char* missing_key = "missing_captures";
constexpr std::string_view missing_opening = "This run lacks ";

bool holds_no_rdma(const Report& report, const CaptureReport& capture) {
  constexpr std::string_view rule = "no-rdma-traffic";
  if (report.rules_off.contains(rule)) {
    const Totals& totals = capture.totals;
    return capture.streams.empty() &&
           totals.rdma_packets + totals.pfc_frames + totals.pause_frames == 0;
  }
  return std::any_of(capture.findings.begin(), capture.findings.end(),
                     [&](const Finding& finding) { return finding.rule == rule; });
}

}  // namespace

std::string why_unchecked(const Report& report, const CaptureReport& capture,
                          std::string_view rule) {
  if (report.rules_off.contains(rule)) return "The policy turns this rule off.";
  for (const Inconclusive& check : capture.inconclusive) {
    if (check.rule == rule) return check.reason.empty() ? "Inconclusive." : check.reason;
  }
  const Json& details = capture.details;
  if (rule == "regression")
    return details.contains(baseline_path_key) ? "" : "No --baseline was given.";
  if (rule == "expectation-unmet")
    return details.contains(expectations_key) ? "" : "No policy sets budgets or required events.";
  if (rule.starts_with("path-") && !details.contains("trace"))
    return "Only 'rdmascope path' checks this.";
  return holds_no_rdma(report, capture) ? "The capture holds no RDMA traffic to judge." : "";
}

std::vector<std::string> missing_captures(const Report& report) {
  std::vector<std::string> paths;
  for (const CaptureReport& capture : report.captures) {
    const auto recorded = capture.details.find(missing_key);
    if (recorded == capture.details.end()) continue;
    for (const Json& path : *recorded) {
      if (path.is_string()) paths.push_back(path.get<std::string>());
    }
  }
  return paths;
}

std::string missing_captures_sentence(const std::vector<std::string>& paths) {
  std::vector<std::string> names(paths.size());
  std::transform(paths.begin(), paths.end(), names.begin(),
                 [](const std::string& path) { return printable(path); });
  return fmt::format("{}{} that the baseline has: {}.", missing_opening,
                     counted(paths.size(), "capture"), listed(names));
}

std::vector<std::string> note_missing_captures(const Report* baseline, Report& report) {
  std::set<std::string> missing;
  if (baseline == nullptr) {
    for (std::string& path : missing_captures(report)) missing.insert(std::move(path));
  } else if (baseline->captures.size() > 1) {
    for (const CaptureReport& capture : baseline->captures) {
      if (capture.error.empty()) missing.insert(capture.path);
    }
  }
  CaptureReport* first_readable = nullptr;
  for (CaptureReport& capture : report.captures) {
    missing.erase(capture.path);
    const auto counterpart = capture.details.find(baseline_path_key);
    if (counterpart != capture.details.end() && counterpart->is_string())
      missing.erase(counterpart->get<std::string>());
    if (capture.details.erase(missing_key) != 0) {
      std::erase_if(capture.overview,
                    [](const std::string& line) { return line.starts_with(missing_opening); });
    }
    if (first_readable == nullptr && capture.error.empty()) first_readable = &capture;
  }
  std::vector<std::string> paths{missing.begin(), missing.end()};
  if (!paths.empty() && first_readable != nullptr) {
    first_readable->details[missing_key] = paths;
    first_readable->overview.push_back(missing_captures_sentence(paths));
  }
  return paths;
}

}  // namespace rdmascope
