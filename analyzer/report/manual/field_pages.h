// The field catalog, for `fields` and docs/fields.md.
#pragma once

#include <string>

#include "model/report.h"

namespace rdmascope {

Table field_table();
std::string fields_markdown();

}  // namespace rdmascope
