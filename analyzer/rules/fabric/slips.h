#pragma once

#include <string>

#include "model/fabric/class_traffic.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// A sentence, with a leading space, that names the typing mistake behind a DSCP; or empty.
std::string likely_slip(const ClassTraffic& traffic, const ClassPlan& plan);

}  // namespace rdmascope
