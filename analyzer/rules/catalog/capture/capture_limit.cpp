#include <algorithm>

#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

/// A run that could not look for a fault fails as that fault would have failed it.
Severity gravest_unseen(Topics blinded, const Facts& facts, const Policy& policy) {
  Severity gravest = Severity::warning;
  for (const Rule* rule : all_rules()) {
    if (is_blinded(*rule, blinded, facts))
      gravest = std::max(gravest, severity_under(policy, *rule));
  }
  return gravest;
}

void check_limits(const Facts& facts, const Policy& policy, Verdicts& out) {
  for (const LimitReached& reached : facts.limits) {
    const Limit& limit = *reached.limit;
    Finding finding;
    finding.variant = limit.what;
    std::replace(finding.variant.begin(), finding.variant.end(), ' ', '-');
    finding.severity = gravest_unseen(limit.blinds, facts, policy);
    finding.cite(reached.first);
    finding.summary =
        fmt::format("The limit of {} {} was reached at frame {}. {}", grouped(limit.value),
                    limit.what, reached.first.frame, limit.effect);
    finding.evidence = {{"limit", limit.value}, {"of", limit.what}, {"times", reached.times}};
    out.add(std::move(finding));
  }
  for (const ReadProblem& problem : facts.capture.problems) {
    if (problem.kind != ReadProblem::Kind::limit) continue;
    Finding finding;
    finding.variant = "unread";
    finding.severity = gravest_unseen(topic::all, facts, policy);
    finding.summary =
        fmt::format("Part of the capture was not read: {}.", printable(problem.message));
    finding.evidence = {{"after_frame", problem.after_frame}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule capture_limit{
    .id = "capture-limit",
    .severity = Severity::warning,
    .meaning = "A cap on memory was reached, so part of the analysis is incomplete.",
    .details =
        "The finding names the cap and what was left undone. The rules that needed it are "
        "inconclusive, and the finding takes the highest severity among them, so that a run does "
        "not pass on checks that it could not make.",
    .advice = "Analyse the capture in parts, with --filter or with --from and --until.",
    .blame = "Nobody: the capture is larger than this program follows.",
    .reads = 0,
    .check = check_limits};

}  // namespace rdmascope::rules
