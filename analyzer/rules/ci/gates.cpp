#include "rules/ci/gates.h"

#include <algorithm>

#include "rules/keys.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

/// A finding folded from many host pairs is covered only if every host is.
bool covers(const Waiver& waiver, const Finding& finding) {
  if (waiver.rule != finding.rule) return false;
  if (waiver.hosts.empty()) return true;
  const auto named =
      std::count_if(finding.hosts.begin(), finding.hosts.end(),
                    [&](const Address& host) { return any_contains(waiver.hosts, host); });
  return finding.hosts.size() <= 2 ? named > 0 : named == std::ssize(finding.hosts);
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

/// A report that was read back may have been compared with another baseline.
void forget_comparison(CaptureReport& capture) {
  capture.baseline_path.reset();
  auto& findings = capture.findings;
  const auto last_is_cited = [&] {
    return std::any_of(findings.begin(), findings.end(), [&](const Finding& other) {
      return std::count(other.caused_by.begin(), other.caused_by.end(), findings.back().id) > 0;
    });
  };
  while (!findings.empty() && only_restates(findings.back()) && !last_is_cited())
    findings.pop_back();
  std::erase_if(capture.excused, [&](const auto& entry) {
    return entry.second.kind == Excuse::Kind::baseline || entry.first >= findings.size();
  });
  std::erase_if(capture.inconclusive, [](const Inconclusive& check) {
    const Rule* rule = find_rule(check.rule);
    return rule != nullptr && rule->gate.restates;
  });
}

void run_gate(const Rule& rule, const Policy& policy, const Report* baseline,
              CaptureReport& capture) {
  Diagnosis said;
  Verdicts out{rule, policy, capture.names, capture.streams, capture.span.first.time, said};
  // A gate that is turned off raises nothing, but still excuses what the baseline has.
  rule.gate.check(capture, baseline, policy, out);
  if (severity_under(policy, rule) == Severity::off) return;
  for (Finding& finding : said.findings) {
    finding.id = static_cast<std::uint32_t>(capture.findings.size());
    if (finding.filter.empty()) finding.filter = "frame";
    if (finding.severity >= Severity::warning) capture.all_clear.clear();
    capture.findings.push_back(std::move(finding));
  }
  // A gate judges what the other rules found and counted, so a limit that blinds them blinds it.
  if (const Inconclusive* capped = capture.capped_check();
      capped != nullptr && rule.gate.why_idle(capture).empty())
    said.inconclusive = {{std::string{rule.id}, capped->reason, /*capped=*/true}};
  for (Inconclusive& check : said.inconclusive) {
    std::erase_if(capture.inconclusive,
                  [&](const Inconclusive& old) { return old.rule == check.rule; });
    capture.inconclusive.push_back(std::move(check));
  }
}

}  // namespace

void apply_gates(const Policy& policy, const Report* baseline, CaptureReport& capture) {
  if (baseline != nullptr) forget_comparison(capture);
  for (const bool restating : {false, true}) {
    for (const Rule* rule : all_rules()) {
      if (rule->gate.check != nullptr && rule->gate.restates == restating)
        run_gate(*rule, policy, baseline, capture);
    }
    apply_waivers(policy, capture);
  }
  assign_keys(capture.findings);
}

}  // namespace rdmascope
