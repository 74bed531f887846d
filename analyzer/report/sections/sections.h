// Each part of the engine adds its own lines, tables and JSON to a report that has its findings.
#pragma once

#include "model/facts.h"
#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

void add_overview(const Facts& facts, CaptureReport& report);
void add_connection_section(const Facts& facts, CaptureReport& report);
void add_fabric_sections(const Facts& facts, const Policy& policy, CaptureReport& report);
void add_iwarp_section(const Facts& facts, CaptureReport& report);
void add_multipath_section(const Facts& facts, CaptureReport& report);
void add_sflow_section(const Facts& facts, CaptureReport& report);
void add_storage_section(const Facts& facts, CaptureReport& report);
/// What the all-clear says of storage commands, with a leading space; empty if there are none.
std::string storage_all_clear(const Facts& facts);
void add_subnet_section(const Facts& facts, CaptureReport& report);
/// Puts what happened between the capture points ahead of all else.
void add_path_section(const PathFacts& path, CaptureReport& report);

/// Gathers all that a report says of the facts and of what the rules made of them.
CaptureReport make_report(std::string path, Facts facts, Diagnosis diagnosis, const Policy& policy);

}  // namespace rdmascope
