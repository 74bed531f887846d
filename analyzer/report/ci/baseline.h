#pragma once

#include "report/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// The readable capture of `baseline` whose path ends most like `path`, or its only one. Null when
/// there is none, or several fit equally well.
const CaptureReport* counterpart_in(const Report& baseline, const std::string& path);

/// For a report that was read back, and may have been compared with another baseline.
void forget_comparison(CaptureReport& capture);

/// Excuses the findings that the baseline has too, and raises `regression` for the warnings and
/// errors that are new or worse.
void compare_with_baseline(const Report& baseline, const Policy& policy, CaptureReport& capture);

}  // namespace rdmascope
