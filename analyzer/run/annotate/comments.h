// Verdicts as packet comments. plugin/rdmascope_annotations.lua turns them back into fields, and
// files outlive releases, so a phrase may be added but never reworded.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dissect/field_list.h"
#include "model/finding.h"

namespace rdmascope {

/// Begins each of our comments, which tells them from a user's.
inline constexpr std::string_view annotation_tag = "[rdmascope] ";

/// One comment with the verdicts among a frame's fields, then three for each finding that cites it.
std::vector<std::string> frame_annotations(std::span<const FieldValue> fields,
                                           std::span<const Finding> findings);
/// The comment on the whole file, which lists the findings.
std::string file_annotation(std::span<const Finding> findings);

}  // namespace rdmascope
