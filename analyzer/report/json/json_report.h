#pragma once

#include <ostream>
#include <string>

#include "model/report.h"

namespace rdmascope {

inline constexpr int report_schema_version = 1;

/// The report that schema/report.schema.json describes.
void write_json(const Report& report, std::ostream& out);

/// Valid UTF-8 whatever the strings hold.
std::string json_text(const Json& value);
Json finding_json(const CaptureReport& capture, const Finding& finding);
Json table_json(const Table& table);

}  // namespace rdmascope
