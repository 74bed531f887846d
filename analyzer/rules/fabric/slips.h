#pragma once

#include <string>

#include "rules/policy/policy.h"
#include "track/fabric/class_lane.h"

namespace rdmascope {

/// Whether every one of a good many packets is marked CE.
bool always_marked(const ClassLane& lane);
/// A sentence, with a leading space, that names the typing mistake behind a lane's DSCP; or empty.
std::string likely_slip(const ClassLane& lane, const ClassPlan& plan);

}  // namespace rdmascope
