#pragma once

#include "rules/rule.h"

namespace rdmascope {

/// Reports data that travels with another DSCP than its handshake asked for.
void report_classes_not_as_asked(const Facts& facts, Verdicts& out);

}  // namespace rdmascope
