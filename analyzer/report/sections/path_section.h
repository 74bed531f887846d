#pragma once

#include "report/report.h"
#include "track/path/path_facts.h"

namespace rdmascope {

/// Goes before what the report says of the first capture, since it is what was asked for.
void add_path_section(const PathFacts& path, CaptureReport& report);

}  // namespace rdmascope
