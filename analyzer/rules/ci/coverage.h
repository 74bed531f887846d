// What a run left unjudged. It is recorded in the captures' entries, so that it survives a merge.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace rdmascope {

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
