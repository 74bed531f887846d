#pragma once

#include <ostream>

#include "model/report.h"

namespace rdmascope {

/// One page that needs nothing else. Only its charts, sorting and searching need scripts.
void write_html(const Report& report, std::ostream& out);

}  // namespace rdmascope
