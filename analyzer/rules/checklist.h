#pragma once

#include <vector>

#include "model/facts.h"
#include "model/finding.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// The six things that a lossless RoCE deployment needs. The rules say which lines their
/// findings fail, and a line passes only on evidence.
std::vector<Check> deployment_checklist(const Facts& facts, const Policy& policy,
                                        const Diagnosis& diagnosis);

}  // namespace rdmascope
