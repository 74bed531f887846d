// Each part of the engine adds its own lines, tables and JSON to a report that has its findings.
#pragma once

#include "model/facts.h"
#include "report/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

void add_overview(const Facts& facts, CaptureReport& report);
void add_connection_section(const Facts& facts, CaptureReport& report);
void add_fabric_sections(const Facts& facts, const Policy& policy, CaptureReport& report);
void add_iwarp_section(const Facts& facts, CaptureReport& report);
void add_subnet_section(const Facts& facts, CaptureReport& report);

/// Judges the facts, and gathers all that a report says.
CaptureReport make_report(std::string path, Facts facts, const Policy& policy);

}  // namespace rdmascope
