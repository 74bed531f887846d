#include "run/extract/same_diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "rules/judge.h"

namespace rdmascope {
namespace {

bool says_the_same(const Finding& a, const Finding& b) {
  return a.rule == b.rule && a.variant == b.variant && a.severity == b.severity &&
         a.culprit == b.culprit && a.symptom.kind == b.symptom.kind &&
         a.evidence.value("likely_reason", "") == b.evidence.value("likely_reason", "");
}

std::string difference_between(std::span<const Finding> original,
                               std::span<const std::uint32_t> chosen,
                               std::span<const Finding> again) {
  std::set<std::uint32_t> wanted{chosen.begin(), chosen.end()};
  // Causes come before their symptoms.
  for (auto finding = original.rbegin(); finding != original.rend(); ++finding) {
    if (wanted.contains(finding->id))
      wanted.insert(finding->caused_by.begin(), finding->caused_by.end());
  }
  for (const std::uint32_t id : wanted) {
    const Finding& finding = original[id];
    if (std::ranges::none_of(again,
                             [&](const Finding& other) { return says_the_same(finding, other); }))
      return fmt::format("does not give finding {} ({}) as it is", id, finding.rule);
  }
  for (const Finding& finding : again) {
    const auto is_known = [&](const Finding& old) {
      return old.rule == finding.rule && old.severity >= Severity::warning;
    };
    if (finding.severity >= Severity::warning && std::ranges::none_of(original, is_known))
      return fmt::format("also gives {}, which the whole capture does not", finding.rule);
  }
  return {};
}

}  // namespace

ExcerptPlan plan_excerpt(const std::function<std::unique_ptr<FrameSource>()>& open,
                         const Facts& facts, const RunOptions& run,
                         std::span<const Finding> findings, std::span<const std::uint32_t> chosen,
                         const ExtractOptions& options, std::uint64_t most_frames) {
  const auto try_out = [&](ExcerptPlan& plan) {
    const Facts again = facts_of_excerpt(*open(), facts, run, plan.subject, plan.options);
    plan.difference = difference_between(findings, chosen, judge(again, run.policy).findings);
    return plan.difference.empty();
  };
  ExcerptPlan narrow{Subject::of_findings(facts, findings, chosen), options};
  if (try_out(narrow)) return narrow;
  using enum Subject::Reach;
  for (const Subject::Reach reach :
       {hosts_meanwhile, all_meanwhile, hosts_throughout, everything}) {
    ExcerptPlan wider{narrow.subject, options, /*widened=*/true};
    wider.subject.widen(reach);
    wider.options.most_frames = most_frames;
    if (try_out(wider)) return wider;
  }
  return narrow;
}

}  // namespace rdmascope
