#pragma once

#include <string>

#include "rules/policy/policy.h"
#include "track/fabric/lane.h"

namespace rdmascope {

/// Whether every one of a good many packets is marked CE.
bool always_marked(const Lane& lane);
/// A sentence, with a leading space, that names the typing mistake behind a lane's DSCP; or empty.
std::string likely_slip(const Lane& lane, const ClassPlan& plan);

}  // namespace rdmascope
