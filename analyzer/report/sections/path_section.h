#pragma once

#include <string>

#include "model/facts.h"
#include "report/report.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// The report on the first capture of a path, led by what happened between the captures.
CaptureReport make_path_report(std::string name, Facts facts, const Policy& policy);

}  // namespace rdmascope
