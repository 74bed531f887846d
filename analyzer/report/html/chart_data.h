// What charts.js draws.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"
#include "model/timeline.h"

namespace rdmascope {

/// A page tells the whole story of this many captures, the worst, and lists the others.
inline constexpr std::size_t most_captures_on_a_page = 24;

/// Each capture's share of a page.
TimelineBudget timeline_budget(std::size_t captures);
/// A stream of each finding, then the worst and the busiest.
std::vector<StreamId> streams_to_chart(const CaptureReport& capture);
/// The capture's timeline as JSON that holds only numbers, with times in nanoseconds from its
/// start.
std::string chart_json(const CaptureReport& capture);

}  // namespace rdmascope
