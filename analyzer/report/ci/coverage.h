// What a run left unjudged. It is kept in the details of the captures, so that it survives a merge.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace rdmascope {

/// The path of the baseline's capture that this one was compared with.
inline constexpr const char* baseline_path_key = "baseline_path";
/// There when budgets or required events were applied.
inline constexpr const char* expectations_key = "expectations_checked";

/// Why `rule`, having raised nothing, has not passed either; empty if it has.
std::string why_unchecked(const Report& report, const CaptureReport& capture,
                          std::string_view rule);

/// Records, in the first readable entry, which captures of `baseline` the run lacks, and returns
/// them. With no baseline it goes by what merged reports recorded: one shard may have what another
/// lacks.
std::vector<std::string> note_missing_captures(const Report* baseline, Report& report);
/// What was recorded.
std::vector<std::string> missing_captures(const Report& report);
std::string missing_captures_sentence(const std::vector<std::string>& paths);

}  // namespace rdmascope
