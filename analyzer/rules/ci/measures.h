#pragma once

#include <optional>
#include <string_view>

#include "model/report.h"

namespace rdmascope {

/// A key of `totals` or one of derived_measures; empty when the capture cannot tell.
std::optional<double> measure_of(const CaptureReport& capture, std::string_view name);

}  // namespace rdmascope
