#pragma once

#include <ostream>

#include "model/report.h"

namespace rdmascope {

/// A suite for each capture and a case for each rule. A case fails exactly when its findings fail
/// the run, and an inconclusive one is skipped.
void write_junit(const Report& report, std::ostream& out);

}  // namespace rdmascope
