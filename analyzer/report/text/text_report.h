#pragma once

#include <ostream>
#include <span>
#include <string>

#include "model/report.h"
#include "report/text/layout.h"

namespace rdmascope {

/// A screen or two for a capture, and less for each of many, unless the style is verbose.
void write_text(const Report& report, const TextStyle& style, std::ostream& out);

/// In full, as a paragraph.
std::string finding_text(const CaptureReport& capture, const Finding& finding,
                         TextStyle style = {});
/// The verdict, and then every finding of the capture in full, a paragraph each.
std::string findings_text(const CaptureReport& capture, const TextStyle& style = {});

}  // namespace rdmascope
