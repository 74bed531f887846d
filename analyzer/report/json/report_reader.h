// Reads back what write_json wrote, for --baseline and `merge`.
#pragma once

#include <istream>
#include <string>

#include "model/report.h"

namespace rdmascope {

/// Trusts nothing in the text. Throws InputError with `name`, the place and the cause.
Report parse_report(std::istream& in, const std::string& name);
/// "-" is standard input.
Report load_report(const std::string& path);

}  // namespace rdmascope
