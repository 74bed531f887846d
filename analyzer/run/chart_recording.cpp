#include "run/chart_recording.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "report/html/chart_data.h"
#include "report/html/pause_chart.h"

namespace rdmascope {

ChartRecording::ChartRecording(std::size_t captures)
    : sharers_{std::clamp<std::size_t>(captures, 1, most_captures_on_a_page)},
      timeline_{{TimelineBudget{}.bins / sharers_, TimelineBudget{}.points / sharers_}} {}

void ChartRecording::attach_to(RunHooks& hooks) {
  hooks.batch = [this](std::span<const Packet> packets, std::span<const Observation> seen) {
    timeline_.record(packets, seen);
  };
  hooks.events = &pauses_;
}

void ChartRecording::take_in(const Facts& facts) {
  pause_chart_ = pause_chart(facts, pauses_, sharers_);
  pairs_ = sum_by_pair(facts);
}

void ChartRecording::add_to(CaptureReport& report, StreamId chosen) {
  Timeline timeline = timeline_.finish(featured_streams(report, chosen));
  timeline.chosen = chosen;
  report.timeline = std::make_shared<Timeline>(std::move(timeline));
  if (!pause_chart_.is_null()) report.charts["pauses"] = std::move(pause_chart_);
  if (pairs_.size() > 1) report.charts["pairs"] = pair_chart(pairs_, report, sharers_);
}

}  // namespace rdmascope
