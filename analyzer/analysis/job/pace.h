// Compares how long the parties take over their own work. Where they compute at every step, or wait
// behind a barrier, a slow one never holds the job up alone, but its pauses are longer than theirs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/job/history.h"
#include "analysis/job/lateness.h"

namespace rdmascope::job {

struct Pace {
  /// The party whose pauses stand out.
  std::uint32_t slow = 0;
  /// By party and in order, the ends of its pauses that outlast those of all but the slow one.
  std::vector<std::vector<Delay>> delays;
};

/// Needs the links' due times. An output within `prompt` of its call was waiting for that.
std::vector<Pause> pauses_in(const History& history, Period window, Nanos prompt);
/// Nothing, unless one party stands out from all the others.
std::optional<Pace> compare_pace(const Island& island, const Lateness& lateness);
/// The most by which a party's pauses can have outlasted the longest of its peers'. One is left
/// out, since it may have gone a step further than they did.
Nanos most_excess(const Lateness& lateness, std::uint32_t party,
                  std::span<const std::uint32_t> peers);

}  // namespace rdmascope::job
