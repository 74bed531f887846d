#include "report/sections/sections.h"

#include "rules/judge.h"

namespace rdmascope {

CaptureReport make_report(std::string path, Facts facts, const Policy& policy) {
  Diagnosis diagnosis = judge(facts, policy);
  CaptureReport report;
  report.path = std::move(path);
  report.span = facts.census.span;
  report.totals = facts.totals;
  report.names = host_names(facts, policy);
  report.findings = std::move(diagnosis.findings);
  report.inconclusive = std::move(diagnosis.inconclusive);
  add_overview(facts, report);
  add_connection_section(facts, report);
  add_fabric_sections(facts, policy, report);
  add_iwarp_section(facts, report);
  add_subnet_section(facts, report);
  report.streams = std::move(facts.streams);
  return report;
}

}  // namespace rdmascope
