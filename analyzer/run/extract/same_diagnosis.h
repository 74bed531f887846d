// An excerpt is worth sending only if its reader comes to the same conclusion.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "run/extract/extract.h"

namespace rdmascope {

struct ExcerptPlan {
  Subject subject;
  ExtractOptions options;
  /// It holds more than the findings' own traffic.
  bool widened = false;
  /// How its diagnosis differs, as a clause; empty if it does not.
  std::string difference;
};

/// The least of the capture that gives the `chosen` findings again, with their causes and culprits,
/// and no new fault; else the narrowest excerpt. A wider one may have `most_frames` frames. Each
/// try reads the capture once more, through `open`.
ExcerptPlan plan_excerpt(const std::function<std::unique_ptr<FrameSource>()>& open,
                         const Facts& facts, const RunOptions& run,
                         std::span<const Finding> findings, std::span<const std::uint32_t> chosen,
                         const ExtractOptions& options, std::uint64_t most_frames);

}  // namespace rdmascope
