// What a policy asks of a finished report.
#pragma once

#include "report/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// Raises `expectation-unmet` for each broken budget and each missing required event.
void check_expectations(const Policy& policy, CaptureReport& capture);
/// Excuses the findings that a waiver covers.
void apply_waivers(const Policy& policy, CaptureReport& capture);

}  // namespace rdmascope
