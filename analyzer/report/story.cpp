#include "report/story.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace rdmascope {
namespace {

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

/// The rules of the findings that `root_rule`'s roots explain, a list for each step of the chain.
std::vector<std::vector<std::string>> symptoms_by_step(const std::vector<Finding>& findings,
                                                       const std::string& root_rule) {
  std::vector<bool> reached(findings.size());
  for (const Finding& finding : findings) {
    reached[finding.id] = finding.rule == root_rule && finding.caused_by.empty();
  }
  std::vector<std::vector<std::string>> steps;
  std::vector<std::string> named{root_rule};
  for (bool grew = true; grew;) {
    grew = false;
    const std::vector<bool> before = reached;
    std::vector<std::string> step;
    for (const Finding& finding : findings) {
      const bool follows = std::any_of(finding.caused_by.begin(), finding.caused_by.end(),
                                       [&](std::uint32_t id) { return before[id]; });
      if (before[finding.id] || !follows) continue;
      reached[finding.id] = grew = true;
      if (std::find(named.begin(), named.end(), finding.rule) != named.end()) continue;
      named.push_back(finding.rule);
      step.push_back(finding.rule);
    }
    if (!step.empty()) steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace

Severity worst_severity(const CaptureReport& capture) {
  Severity worst = Severity::off;
  for (const Finding& finding : capture.findings) {
    if (capture.excuse(finding) == nullptr) worst = std::max(worst, finding.severity);
  }
  return worst;
}

std::string verdict(const CaptureReport& capture) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    const auto count = std::count_if(
        capture.findings.begin(), capture.findings.end(),
        [&](const Finding& f) { return f.severity == severity && capture.excuse(f) == nullptr; });
    if (count > 0) counts.push_back(counted(count, severity_name(severity)));
  }
  std::string text = listed(counts);
  if (worst_severity(capture) == Severity::off) text = "No fault found";
  if (worst_severity(capture) == Severity::note) text = "No fault found; " + text;
  if (!capture.excused.empty()) {
    text += fmt::format(", apart from {}", counted(capture.excused.size(), "accepted finding"));
  }
  return text + ".";
}

std::vector<std::string> cause_chains(const CaptureReport& capture) {
  std::vector<std::string> roots;
  for (const Finding& finding : capture.findings) {
    if (finding.caused_by.empty()) add_once(roots, finding.rule);
  }
  std::vector<std::string> chains;
  for (const std::string& root : roots) {
    std::vector<std::string> steps;
    for (const auto& step : symptoms_by_step(capture.findings, root)) steps.push_back(listed(step));
    if (steps.empty()) continue;
    chains.push_back(
        fmt::format("Root cause: {}, which led to {}.", root, fmt::join(steps, ", and so to ")));
  }
  return chains;
}

std::string likely_causes(const CaptureReport& capture, const Finding& finding) {
  std::vector<std::string> causes;
  causes.reserve(finding.caused_by.size());
  for (const std::uint32_t id : finding.caused_by) {
    causes.push_back(fmt::format("{} (finding {})", capture.findings[id].rule, id));
  }
  return listed(causes, 3);
}

std::string counters_to_read(const Finding& finding) {
  std::vector<std::string> hosts;
  for (const Counter& counter : finding.counters) add_once(hosts, counter.host);
  std::vector<std::string> places;
  for (const std::string& host : hosts) {
    std::vector<std::string> names;
    for (const Counter& counter : finding.counters) {
      if (counter.host == host) add_once(names, counter.name);
    }
    places.push_back(listed(names, names.size()) + (host.empty() ? "" : " on " + host));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

std::string excuse_text(const Excuse& excuse) {
  return (excuse.kind == Excuse::Kind::waiver ? "Waived: " : "In the baseline: ") + excuse.reason;
}

}  // namespace rdmascope
