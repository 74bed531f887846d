#include "run/diagnose.h"

#include "report/evidence/evidence_sections.h"

namespace rdmascope {

CaptureReport diagnose(std::string path, Facts facts, const Policy& policy,
                       const evidence::Evidence* given) {
  if (given == nullptr || given->is_empty())
    return diagnose(std::move(path), std::move(facts), policy);
  facts.conclusions.emplace_back(evidence::names_from(*given, facts));
  CaptureReport report = diagnose(std::move(path), std::move(facts), policy);
  evidence::add_evidence(*given, policy, report);
  return report;
}

}  // namespace rdmascope
