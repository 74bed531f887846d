// What `explain` says of a completion status, a counter or a line of a log.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/text/layout.h"

namespace rdmascope::evidence {

/// Empty if `subject` is none of those.
std::string explanation_of(std::string_view subject, const TextStyle& style);
/// The names of the statuses and the counters, for suggesting the nearest.
std::vector<std::string_view> explained_names();

}  // namespace rdmascope::evidence
