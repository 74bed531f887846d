// What slows traffic down without being a fault: pauses, congestion signals and full links.
#pragma once

#include <string>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// Traffic counts as held up from this share of its time.
inline constexpr double holdup_share = 0.2;

/// A few sentences on the worst case of each kind; none if nothing was held up.
std::vector<std::string> holdups(const Facts& facts, const Policy& policy, const HostNames& names);

}  // namespace rdmascope
