#pragma once

#include <cstddef>
#include <string>

#include "facts/timeline/pause_recorder.h"
#include "facts/timeline/timeline_recorder.h"
#include "model/report.h"
#include "report/html/pair_chart.h"
#include "run/pipeline.h"

namespace rdmascope {

/// Watches one capture being read, for the charts of the HTML report.
class ChartRecording {
 public:
  /// `captures` share the page.
  explicit ChartRecording(std::size_t captures);

  /// This must outlast the run that gets the hooks.
  void attach_to(RunHooks& hooks);
  /// Adds the charts that need the facts, and must come before those are given up.
  void take_in(const Facts& facts);
  /// Once the report is whole. The page opens on `chosen`, or else on the most telling stream.
  void add_to(CaptureReport& report, StreamId chosen = no_stream);

 private:
  std::size_t sharers_;
  TimelineRecorder timeline_;
  PauseRecorder pauses_;
  Json pause_chart_;
  PairSums pairs_;
};

}  // namespace rdmascope
