#include "rules/ci/gates.h"

#include <algorithm>

#include "rules/ci/counterparts.h"
#include "rules/keys.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

const Waiver* waiver_for(const Policy& policy, const std::string& rule,
                         const std::vector<Address>& hosts) {
  for (const Waiver& waiver : policy.waivers) {
    if (waiver.rule != rule) continue;
    const auto named = std::count_if(hosts.begin(), hosts.end(), [&](const Address& host) {
      return any_contains(waiver.hosts, host);
    });
    if (waiver.hosts.empty() || (hosts.size() <= 2 ? named > 0 : named == std::ssize(hosts)))
      return &waiver;
  }
  return nullptr;
}

void apply_waivers(const Policy& policy, CaptureReport& capture) {
  for (const Finding& finding : capture.findings) {
    const auto& cases = finding.folded_cases;
    const auto is_waived = [&](const FindingCase& each) {
      return waiver_for(policy, finding.rule, each.hosts) != nullptr;
    };
    if (!std::all_of(cases.begin(), cases.end(), is_waived)) continue;
    if (const Waiver* waiver =
            waiver_for(policy, finding.rule, cases.empty() ? finding.hosts : cases[0].hosts))
      capture.excused[finding.id] = {Excuse::Kind::waiver, printable(waiver->reason)};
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

void run_gate(const Rule& rule, const Policy& policy, const Counterpart* baseline,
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

void gate_capture(const Policy& policy, const Counterpart* baseline, CaptureReport& capture) {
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

}  // namespace

void apply_gates(const Policy& policy, const Report* baseline, std::span<CaptureReport> run) {
  const std::vector<Counterpart> counterparts =
      baseline != nullptr ? find_counterparts(*baseline, run) : std::vector<Counterpart>{};
  for (std::size_t index = 0; index < run.size(); ++index) {
    if (run[index].error.empty())
      gate_capture(policy, baseline != nullptr ? &counterparts[index] : nullptr, run[index]);
  }
}

}  // namespace rdmascope
