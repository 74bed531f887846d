#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <vector>

#include "model/fabric/pause_facts.h"

namespace rdmascope {

/// One class's packets during pauses, by one timer.
struct LateTraffic {
  /// By the last of headroom_steps that had passed.
  std::array<std::uint32_t, headroom_steps.size()> packets{};
  Span span;
  /// How many requests were followed by packets past the usual headroom, and the last of them.
  std::uint32_t requests = 0;
  std::uint32_t last_request = 0;
};

/// One class's tallies: for each PauseRecord by its number, one for each of its timers.
using LateOfClass = absl::flat_hash_map<std::uint32_t, std::vector<LateTraffic>>;
/// The class comes first, since one packet may count for very many records.
using LateTallies = absl::flat_hash_map<ClassId, LateOfClass>;

}  // namespace rdmascope
