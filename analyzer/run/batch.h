// From captures to their reports, several at a time.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/report.h"
#include "run/pipeline.h"

namespace rdmascope {

namespace evidence {
struct Evidence;
}

struct CaptureJob {
  std::string path;
  /// May throw InputError.
  std::function<std::unique_ptr<FrameSource>()> open;
};

struct BatchOptions {
  /// Files are read side by side, and share out any threads that are left over.
  unsigned threads = 1;
  /// Record what the HTML report's charts need.
  bool timelines = false;
  /// Frames read and the share of the work done. Calls come from any thread, one at a time.
  std::function<void(std::uint64_t, std::optional<double>)> progress;
  /// Logs and counters to join to each capture; null for none.
  const evidence::Evidence* evidence = nullptr;
  /// Only the short text on several captures will be printed, so the rest need not be kept.
  bool summary_only = false;
};

/// In the order of `jobs`. A capture that cannot be read gets an entry with its error.
Report analyze_batch(const std::vector<CaptureJob>& jobs, RunOptions options,
                     const BatchOptions& batch);

}  // namespace rdmascope
