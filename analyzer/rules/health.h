// Why a capture may not be called healthy, even where no rule found a fault.
#pragma once

#include <vector>

#include "model/facts.h"
#include "model/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// What is unanswered, undecoded or past a cap, and then what held the traffic up.
std::vector<HealthReason> health_reasons(const Facts& facts, const Policy& policy,
                                         const Diagnosis& diagnosis);
/// The same for a report that was stored without them, as far as its figures tell.
std::vector<HealthReason> health_reasons(const CaptureReport& stored);

}  // namespace rdmascope
