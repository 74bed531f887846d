#include "report/sections/sections.h"

namespace rdmascope {

CaptureReport make_report(std::string path, Facts facts, Diagnosis diagnosis,
                          const Policy& policy) {
  CaptureReport report;
  report.path = std::move(path);
  report.span = facts.census.span;
  report.totals = facts.totals;
  report.names = std::move(diagnosis.names);
  report.findings = std::move(diagnosis.findings);
  report.inconclusive = std::move(diagnosis.inconclusive);
  report.checklist = std::move(diagnosis.checklist);
  report.health_reasons = std::move(diagnosis.health_reasons);
  for (const ReadProblem& problem : facts.capture.problems)
    report.partly_read |= problem.kind == ReadProblem::Kind::damaged;
  for (const auto& [rule, settings] : policy.rules) {
    if (settings.severity == Severity::off) report.rules_off.push_back(rule);
  }
  add_overview(facts, report);
  add_connection_section(facts, report);
  add_fabric_sections(facts, policy, report);
  add_iwarp_section(facts, report);
  add_subnet_section(facts, report);
  if (!facts.path.points.empty()) add_path_section(facts.path, report);
  if (facts.streams_not_listed != 0)
    report.details["streams_not_listed"] = facts.streams_not_listed;
  report.streams = std::move(facts.streams);
  return report;
}

}  // namespace rdmascope
