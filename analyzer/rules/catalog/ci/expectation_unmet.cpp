#include <algorithm>
#include <cmath>

#include "rules/ci/measures.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

std::string measure_text(double value) {
  const bool whole = value >= 0 && value < 1e18 && value == std::floor(value);
  return whole ? grouped(static_cast<std::uint64_t>(value)) : fmt::format("{:.6g}", value);
}

Finding unmet(const Bound& bound, std::string_view kind, std::optional<double> value) {
  Finding finding;
  finding.variant = fmt::format("{}={}", kind, bound.measure);
  finding.breach = Breach{value.value_or(0), bound.value};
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

void check_expectations(CaptureReport& capture, const Counterpart*, const Policy& policy,
                        Verdicts& out) {
  capture.expectations_checked |= !policy.budgets.empty() || !policy.required.empty();
  const auto raise = [&](Finding finding) {
    // A report that is being merged may have been judged by this policy before.
    const bool known =
        std::any_of(capture.findings.begin(), capture.findings.end(), [&](const Finding& other) {
          return other.breach && other.variant == finding.variant &&
                 other.breach->limit == finding.breach->limit;
        });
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

}  // namespace

extern const Rule expectation_unmet{
    .id = "expectation-unmet",
    .severity = Severity::error,
    .meaning = "The capture exceeds a budget of the policy, or lacks an event that it requires.",
    .details =
        "`[budgets]` gives the most that a capture may show of a measure, and `[required]` the "
        "least: an incast test that draws no CNP has not tested congestion control. A budget that "
        "the capture cannot measure is inconclusive; a requirement that it cannot measure is "
        "unmet. Only the command line applies this rule.",
    .advice =
        "Look among the other findings for the reason. For a missing event, check that the test "
        "provokes it and that the capture point sees both directions.",
    .blame = "A budget or a required event names no host. The other findings may.",
    .gate = {.check = check_expectations,
             .why_idle = [](const CaptureReport& capture) -> std::string_view {
               return capture.expectations_checked ? ""
                                                   : "No policy sets budgets or required events.";
             }}};

}  // namespace rdmascope::rules
