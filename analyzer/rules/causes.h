#pragma once

#include <vector>

#include "model/facts.h"
#include "model/finding.h"

namespace rdmascope {

/// Takes findings ranked by severity and time lost. Fills in `caused_by`, moves each root ahead of
/// its symptoms, and numbers them.
void link_causes(std::vector<Finding>& findings, const Facts& facts);

}  // namespace rdmascope
