// Which capture of a baseline each capture of a run is compared with.
#pragma once

#include <span>
#include <vector>

#include "model/report.h"

namespace rdmascope {

struct Counterpart {
  /// Null if the baseline has no one readable capture that stands for this one.
  const CaptureReport* capture = nullptr;
  /// Otherwise it only shows what is new.
  bool excuses = true;
};

/// One for each of `run`: the baseline's capture whose path ends most like its own, unless another
/// capture of the run fits that one better. A baseline of one capture stands for them all.
std::vector<Counterpart> find_counterparts(const Report& baseline,
                                           std::span<const CaptureReport> run);

}  // namespace rdmascope
