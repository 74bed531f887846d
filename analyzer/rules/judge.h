#pragma once

#include "model/facts.h"
#include "model/facts_options.h"
#include "model/finding.h"
#include "model/host_names.h"
#include "rules/policy/policy.h"

namespace rdmascope {

/// Beyond this many findings of one rule, the least are folded into one.
inline constexpr std::size_t most_findings_per_rule = 25;

HostNames host_names(const Facts& facts, const Policy& policy);
/// Runs every rule, links causes, ranks and numbers the findings, and answers the checklist.
Diagnosis judge(const Facts& facts, const Policy& policy);
/// What the rules need the engine to know under this policy.
FactsOptions facts_options(const Policy& policy);

}  // namespace rdmascope
