#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

void check_limits(const Facts& facts, const Policy&, Verdicts& out) {
  for (const LimitReached& reached : facts.limits) {
    const Limit& limit = *reached.limit;
    Finding finding;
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
    .details = "The finding names the cap and what was left undone. All else in the report holds.",
    .advice = "Analyse the capture in parts, with --filter or with --from and --until.",
    .check = check_limits};

}  // namespace rdmascope::rules
