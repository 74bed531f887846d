#pragma once

#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// Runs the rules that judge a finished report, and applies the policy's waivers. Their findings go
/// last, so that the ids of the others stay those that `extract` and the plugin know. `baseline`
/// may be null.
void apply_gates(const Policy& policy, const Report* baseline, CaptureReport& capture);

}  // namespace rdmascope
