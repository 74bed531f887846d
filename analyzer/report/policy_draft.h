#pragma once

#include <string>

#include "rules/policy/policy.h"
#include "track/facts.h"

namespace rdmascope {

/// A commented policy file that the capture meets. What the capture only suggests is commented out.
std::string draft_policy(const std::string& path, const Facts& facts, const Policy& given);

}  // namespace rdmascope
