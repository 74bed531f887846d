#pragma once

#include <span>

#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// Runs the rules that judge a finished report, and applies the policy's waivers. Their findings go
/// last, so that the ids of the others stay those that `extract` and the plugin know. `baseline`
/// may be null.
void apply_gates(const Policy& policy, const Report* baseline, std::span<CaptureReport> run);
inline void apply_gates(const Policy& policy, const Report* baseline, CaptureReport& capture) {
  apply_gates(policy, baseline, std::span{&capture, 1});
}

}  // namespace rdmascope
