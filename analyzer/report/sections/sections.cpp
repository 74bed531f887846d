#include "report/sections/sections.h"

#include <fmt/format.h>

#include "analysis/hosts/host_survey.h"
#include "base/text.h"
#include "report/job/job_report.h"
#include "rules/selection.h"

namespace rdmascope {
namespace {

void narrow_report(const Selected& selected, CaptureReport& report) {
  report.overview.push_back(fmt::format(
      "Findings, hosts and streams ({} of {}) are only those that concern {}. Totals "
      "and other tables cover the whole capture.",
      grouped(selected.streams.size()), grouped(report.streams.size()), selected.description));
  report.streams = selected_streams(report.streams, selected);
  std::erase_if(report.hosts,
                [&](const HostTraffic& host) { return !selected.hosts.contains(host.address); });
  report.unmatched_selectors = selected.unmatched;
  if (report.health() == Health::healthy)
    report.all_clear = fmt::format("No fault in this capture concerns {}.", selected.description);
}

}  // namespace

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
  add_sflow_section(facts, report);
  add_multipath_section(facts, report);
  add_storage_section(facts, report);
  add_connection_section(facts, report);
  add_fabric_sections(facts, policy, report);
  add_iwarp_section(facts, report);
  add_subnet_section(facts, report);
  if (const auto* jobs = facts.find<job::JobFacts>()) add_job_section(*jobs, report);
  if (!facts.path.points.empty()) add_path_section(facts.path, report);
  if (facts.streams_not_listed != 0)
    report.details["streams_not_listed"] = facts.streams_not_listed;
  report.hosts = traffic_by_host(traffic_by_pair(facts));
  report.streams = std::move(facts.streams);
  if (diagnosis.selected) narrow_report(*diagnosis.selected, report);
  return report;
}

}  // namespace rdmascope
