#include "report/ci/expectations.h"

#include <algorithm>
#include <cmath>

#include "report/ci/coverage.h"
#include "report/ci/late_verdicts.h"
#include "report/ci/measures.h"

namespace rdmascope {
namespace {

std::string measure_text(double value) {
  const bool whole = value >= 0 && value < 1e18 && value == std::floor(value);
  return whole ? grouped(static_cast<std::uint64_t>(value)) : fmt::format("{:.6g}", value);
}

Finding unmet(const Bound& bound, std::string_view kind, std::optional<double> value) {
  Finding finding;
  finding.subject = fmt::format("{} {}", kind, bound.measure);
  finding.summary = fmt::format("The policy {} {} for {}, and this capture {}.",
                                kind == "budget" ? "allows at most" : "requires at least",
                                measure_text(bound.value), bound.measure,
                                value ? "shows " + measure_text(*value) : "cannot measure it");
  finding.evidence = {{"kind", kind},
                      {"measure", bound.measure},
                      {"limit", bound.value},
                      {"value", value ? Json(*value) : Json{}}};
  return finding;
}

/// A finding folded from many host pairs is covered only if every host is.
bool covers(const Waiver& waiver, const Finding& finding) {
  if (waiver.rule != finding.rule) return false;
  if (waiver.hosts.empty()) return true;
  const auto named =
      std::count_if(finding.hosts.begin(), finding.hosts.end(),
                    [&](const Address& host) { return any_contains(waiver.hosts, host); });
  return finding.hosts.size() <= 2 ? named > 0 : named == std::ssize(finding.hosts);
}

}  // namespace

void check_expectations(const Policy& policy, CaptureReport& capture) {
  LateVerdicts out{"expectation-unmet", policy, capture};
  if (!policy.budgets.empty() || !policy.required.empty()) capture.details[expectations_key] = true;
  const auto raise = [&](Finding finding) {
    // A report that is being merged may have been judged by this policy before.
    const bool known =
        std::any_of(capture.findings.begin(), capture.findings.end(),
                    [&](const Finding& other) { return other.summary == finding.summary; });
    if (!known) out.add(std::move(finding));
  };
  std::vector<std::string> unmeasured;
  for (const Bound& budget : policy.budgets) {
    const auto value = measure_of(capture, budget.measure);
    if (!value) unmeasured.push_back(budget.measure);
    if (value && *value > budget.value) raise(unmet(budget, "budget", value));
  }
  for (const Bound& required : policy.required) {
    const auto value = measure_of(capture, required.measure);
    if (value.value_or(0) < required.value) raise(unmet(required, "required", value));
  }
  if (!unmeasured.empty()) {
    out.inconclusive(fmt::format(
        "The policy has a budget for {}, which this capture cannot measure.", listed(unmeasured)));
  }
}

void apply_waivers(const Policy& policy, CaptureReport& capture) {
  for (const Finding& finding : capture.findings) {
    const auto waiver = std::find_if(policy.waivers.begin(), policy.waivers.end(),
                                     [&](const Waiver& each) { return covers(each, finding); });
    if (waiver != policy.waivers.end()) {
      capture.excused[finding.id] = {Excuse::Kind::waiver, printable(waiver->reason)};
    }
  }
}

}  // namespace rdmascope
