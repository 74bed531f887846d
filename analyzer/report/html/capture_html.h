#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/report.h"
#include "report/opening.h"
#include "report/story.h"

namespace rdmascope {

/// A class of the style sheet.
std::string_view mood_of(Standing standing);
/// The five lines that the text report opens with.
std::string opening_html(const Opening& opening, Standing standing);
bool has_charts(const CaptureReport& capture);
/// The story of a readable capture. Its anchors start with `anchor`, and `sharers` captures share
/// the page's room.
std::string capture_html(const CaptureReport& capture, const std::string& anchor,
                         std::size_t sharers);

}  // namespace rdmascope
