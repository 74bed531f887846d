#pragma once

#include <string>
#include <utility>

#include "report/sections/sections.h"
#include "rules/judge.h"

namespace rdmascope {

/// Judges the facts, and makes the report on them.
inline CaptureReport diagnose(std::string path, Facts facts, const Policy& policy) {
  Diagnosis diagnosis = judge(facts, policy);
  return make_report(std::move(path), std::move(facts), std::move(diagnosis), policy);
}

namespace evidence {
struct Evidence;
}

/// The same, joined to logs and counters unless `given` is null.
CaptureReport diagnose(std::string path, Facts facts, const Policy& policy,
                       const evidence::Evidence* given);

}  // namespace rdmascope
