#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// The paths of each series of captures in which one takes up a stream where the last left off.
std::vector<std::vector<std::string>> rotated_parts(const Report& report);

}  // namespace rdmascope
