// The report with which a watch ends: that of its last window, with the incidents of earlier ones.
#pragma once

#include <cstdint>

#include "model/report.h"
#include "run/watch/incidents.h"
#include "run/watch/listener.h"

namespace rdmascope::watch {

/// What holds for the whole of a watch.
struct Summary {
  Span span;
  /// Unlike the span's duration, it leaves out steps of the clock.
  Nanos elapsed = 0;
  Totals totals;
  std::uint64_t windows = 1;
  Status status;
};

/// Adds the findings of earlier windows that `diagnosis` lacks.
void carry_findings(const Incidents& incidents, std::uint64_t window, Diagnosis& diagnosis);
/// Makes a window's report speak for the whole watch.
void widen_report(const Summary& summary, const Incidents& incidents, CaptureReport& report);

}  // namespace rdmascope::watch
