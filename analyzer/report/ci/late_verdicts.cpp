#include "report/ci/late_verdicts.h"

#include <algorithm>

namespace rdmascope {

void LateVerdicts::add(Finding finding) {
  finding.severity = severity_under(policy_, rule_);
  if (finding.severity == Severity::off) return;
  finding.id = static_cast<std::uint32_t>(capture_.findings.size());
  finding.rule = rule_.id;
  finding.advice = rule_.advice;
  if (finding.filter.empty()) finding.filter = "frame";
  if (finding.severity >= Severity::warning) capture_.all_clear.clear();
  capture_.findings.push_back(std::move(finding));
}

void LateVerdicts::inconclusive(std::string reason) {
  auto& list = capture_.inconclusive;
  std::erase_if(list, [&](const Inconclusive& check) { return check.rule == rule_.id; });
  if (severity_under(policy_, rule_) != Severity::off) {
    list.push_back({std::string{rule_.id}, std::move(reason)});
  }
}

double LateVerdicts::threshold(std::string_view name) const {
  static const Facts no_facts;
  Diagnosis unused;
  return Verdicts{rule_, no_facts, policy_, capture_.names, unused}.threshold(name);
}

}  // namespace rdmascope
