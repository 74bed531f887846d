#pragma once

#include <string>

#include "model/facts.h"
#include "model/finding.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// A commented policy file that the capture meets. What the capture only suggests is commented out.
std::string draft_policy(const std::string& path, const Facts& facts, const Diagnosis& diagnosis,
                         const Policy& given);

}  // namespace rdmascope
