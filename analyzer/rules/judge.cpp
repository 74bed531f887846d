#include "rules/judge.h"

#include <algorithm>
#include <any>

#include "rules/causes.h"
#include "rules/checklist.h"
#include "rules/health.h"
#include "rules/incidents/blame.h"
#include "rules/incidents/grouping.h"
#include "rules/keys.h"
#include "rules/rule.h"
#include "rules/selection.h"
#include "rules/unfollowed.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_cited_frames = 24;
constexpr std::size_t most_streams_in_filter = 32;

bool worse(const Finding& a, const Finding& b) {
  // A sure fault comes before a likely one. What was folded is less than any finding that was
  // kept, though its time adds up to more.
  const auto rank = [](const Finding& each) {
    const bool sure = each.confidence == Confidence::high || each.severity == Severity::note;
    return std::tuple{each.severity, sure && !each.folded, each.folded ? 0 : each.time_lost};
  };
  return rank(a) > rank(b);
}

template <typename T>
void sort_unique(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// Folds all but the worst of the findings from `first` on, which are of one rule.
void fold_excess(std::vector<Finding>& findings, std::size_t first) {
  if (findings.size() - first <= most_findings_per_rule) return;
  std::stable_sort(findings.begin() + first, findings.end(), worse);
  const auto kept = findings.begin() + first + most_findings_per_rule - 1;
  const auto count = static_cast<std::size_t>(findings.end() - kept);
  std::vector<FindingCase> cases;
  for (auto each = kept; each != findings.end(); ++each) {
    if (each->folded_cases.empty()) cases.push_back({each->hosts, each->variant});
    cases.insert(cases.end(), each->folded_cases.begin(), each->folded_cases.end());
    if (each->culprit == kept->culprit) continue;
    kept->culprit.reset();
    kept->blame = "These cases have different culprits.";
  }
  kept->folded_cases = std::move(cases);
  for (auto other = kept + 1; other != findings.end(); ++other) {
    kept->streams.insert(kept->streams.end(), other->streams.begin(), other->streams.end());
    kept->hosts.insert(kept->hosts.end(), other->hosts.begin(), other->hosts.end());
    kept->span.include(other->span);
    kept->episodes = {};
    add_time(kept->time_lost, other->time_lost);
  }
  sort_unique(kept->hosts);
  kept->summary = fmt::format("{} of this kind, none worse than this one, of {}: {}",
                              counted(count, "more finding"), kept->subject, kept->summary);
  kept->subject = counted(count, "other case");
  kept->evidence["folded_findings"] = count;
  kept->folded = true;
  kept->key = kept->rule + "/others";
  kept->filter.clear();
  findings.erase(kept + 1, findings.end());
}

std::string filter_for(const Finding& finding, const Facts& facts) {
  const Span& span = finding.span;
  if (span.empty()) return "frame";
  if (span.first.frame == span.last.frame)
    return fmt::format("frame.number == {}", span.first.frame);
  if (finding.streams.empty() && !finding.frames.empty()) {
    return fmt::format("frame.number in {{{}}}", fmt::join(finding.frames, ", "));
  }
  std::string range =
      fmt::format("frame.number >= {} && frame.number <= {}", span.first.frame, span.last.frame);
  const auto& streams = finding.streams;
  if (streams.empty()) return range;
  // Responses that could not be paired carry no stream number.
  const bool numbered = std::none_of(streams.begin(), streams.end(),
                                     [&](StreamId id) { return facts.streams[id].ambiguous; });
  if (!numbered || streams.size() > most_streams_in_filter) return "rdma && " + range;
  if (streams.size() == 1) return fmt::format("rdma.stream == {} && {}", streams[0], range);
  return fmt::format("rdma.stream in {{{}}} && {}", fmt::join(streams, ", "), range);
}

void tidy(Finding& finding, const Facts& facts) {
  sort_unique(finding.streams);
  // A consumer may remember streams that this window does not list.
  std::erase_if(finding.streams, [&](StreamId id) { return facts.streams.find(id) == nullptr; });
  std::erase(finding.frames, 0);
  if (finding.frames.empty() && !finding.span.empty()) finding.cite(finding.span.first);
  if (finding.frames.size() > most_cited_frames) finding.frames.resize(most_cited_frames);
  sort_unique(finding.frames);
  if (finding.filter.empty()) finding.filter = filter_for(finding, facts);
}

/// Why a limit keeps `rule` from judging the whole capture; empty if none does.
std::string why_capped(const Rule& rule, const Facts& facts) {
  for (const ReadProblem& problem : facts.capture.problems) {
    if (problem.kind == ReadProblem::Kind::limit && is_blinded(rule, topic::all, facts))
      return "Part of the capture was not read, and a fault there would go unseen.";
  }
  for (const LimitReached& reached : facts.limits) {
    const Limit& limit = *reached.limit;
    if (!is_blinded(rule, limit.blinds, facts)) continue;
    return fmt::format(
        "The limit of {} {} was reached at frame {}, so a fault may have gone unseen.",
        grouped(limit.value), limit.what, reached.first.frame);
  }
  return {};
}

}  // namespace

HostNames host_names(const Facts& facts, const Policy& policy) {
  HostNames names;
  // Each source overrides those before it, and within a capture the first record stands.
  for (const RecordedName& record : facts.capture.names)
    names.names.emplace(Address::gid(record.address.data()), record.name);
  for (const std::any& conclusion : facts.conclusions) {
    const auto* learnt = std::any_cast<HostNames>(&conclusion);
    if (learnt == nullptr) continue;
    for (const auto& [address, name] : learnt->names) names.names[address] = name;
    for (const auto& [address, rank] : learnt->ranks) names.ranks[address] = rank;
  }
  for (const auto& [lid, name] : facts.subnet.names) names.names[Address::lid(lid)] = name;
  for (const auto& [address, name] : policy.host_names) names.names[address] = printable(name);
  return names;
}

FactsOptions facts_options(const Policy& policy) {
  FactsOptions options;
  for (const Rule* rule : all_rules()) {
    if (rule->prepare != nullptr) rule->prepare(*rule, policy, options);
  }
  return options;
}

Diagnosis judge(const Facts& facts, const Policy& policy) {
  Diagnosis diagnosis{.names = host_names(facts, policy)};
  std::vector<Finding>& findings = diagnosis.findings;
  const std::string only_counted = why_only_counted(facts);
  for (const Rule* rule : all_rules()) {
    if (rule->check == nullptr || severity_under(policy, *rule) == Severity::off) continue;
    const std::size_t first = findings.size();
    if (std::string reason = why_capped(*rule, facts); !reason.empty())
      diagnosis.inconclusive.push_back({std::string{rule->id}, std::move(reason), /*capped=*/true});
    Verdicts verdicts{
        *rule, policy, diagnosis.names, facts.streams, facts.census.span.first.time, diagnosis};
    rule->check(facts, policy, verdicts);
    if (!only_counted.empty() && needs_whole_streams(*rule)) verdicts.inconclusive(only_counted);
    group_into_incidents(findings, first, *rule, facts, diagnosis.names, verdicts);
    assign_keys(std::span{findings}.subspan(first));
    fold_excess(findings, first);
  }
  for (Finding& finding : findings) tidy(finding, facts);
  std::stable_sort(findings.begin(), findings.end(), worse);
  link_causes(findings, facts);
  settle_blame(findings, diagnosis.names);
  diagnosis.checklist = deployment_checklist(facts, policy, diagnosis);
  diagnosis.health_reasons = health_reasons(facts, policy, diagnosis);
  narrow_diagnosis(facts, policy, diagnosis);
  return diagnosis;
}

}  // namespace rdmascope
