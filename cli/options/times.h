#pragma once

#include <string>
#include <string_view>

#include "capture/source.h"

namespace rdmascope {

/// "2.5" (seconds), "250ms", "10 s", "5m", for the option `name`. Throws UsageError.
Nanos duration_option(std::string_view name, const std::string& text);
/// A duration from the first frame, "2026-03-01T12:00:00.25Z" or "@1772366400.25". Throws
/// UsageError.
TimeBound time_bound_option(std::string_view name, const std::string& text);

}  // namespace rdmascope
