#pragma once

#include <ostream>

#include "model/report.h"

namespace rdmascope {

/// The story of the HTML report without its charts, short enough for a ticket.
void write_markdown(const Report& report, std::ostream& out);

}  // namespace rdmascope
