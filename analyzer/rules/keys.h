#pragma once

#include <span>

#include "model/finding.h"

namespace rdmascope {

/// Gives a key to each finding that lacks one, such as "fatal-nak/192.0.2.1>192.0.2.2/code=2".
/// Where the same incident recurs, the later ones end in "#2", "#3" and so on.
void assign_keys(std::span<Finding> findings);

}  // namespace rdmascope
