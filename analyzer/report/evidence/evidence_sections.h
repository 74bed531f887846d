// What logs and counters add to a report.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/evidence/evidence.h"
#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope::evidence {

/// Joins the evidence to a finished report on a capture.
void add_evidence(const Evidence& evidence, const Policy& policy, CaptureReport& report);
/// The report on counters alone.
CaptureReport counters_report(const Evidence& evidence, const Policy& policy);

// The parts of those two.

void add_log_section(const Logs& logs, CaptureReport& report);
/// The increases of every host, side by side, and what was odd about the files.
void add_host_counters(std::span<const HostCounters> hosts, bool essential, CaptureReport& report);
void drop_empty_columns(Table& table);
/// The report may no longer say that nothing is wrong.
void leave_unproven(std::string reason, CaptureReport& report);

template <typename Value>
Json json_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json{};
}
inline Json json_or_null(const std::string& text) { return text.empty() ? Json{} : Json(text); }

}  // namespace rdmascope::evidence
