#pragma once

#include <vector>

#include "model/facts.h"
#include "report/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// The six things that a lossless RoCE deployment needs. A line passes only on evidence.
std::vector<Check> deployment_checklist(const Facts& facts, const Policy& policy,
                                        const CaptureReport& report);

}  // namespace rdmascope
