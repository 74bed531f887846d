// The five lines that a report for people begins with. They are the whole answer in brief.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/report.h"

namespace rdmascope {

struct OpeningLine {
  std::string_view label;
  /// Plain, printable and on one line. The last two lines may put commands in backticks.
  std::string text;
};

/// The verdict with the health; what happened; to whom, when and at what cost; who is at fault;
/// and the first thing to do.
using Opening = std::array<OpeningLine, 5>;

/// For a capture that could be read.
Opening opening_of(const CaptureReport& capture);
/// For many captures: the verdict on all, and the other lines of the worst.
Opening opening_of(const Report& report);
/// The finding that those lines are about; null if there is none.
const Finding* leading_finding(const CaptureReport& capture);

}  // namespace rdmascope
