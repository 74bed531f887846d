#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "model/fabric/class_traffic.h"
#include "model/fabric/congestion_facts.h"
#include "model/fabric/pause_facts.h"
#include "model/observation.h"

namespace rdmascope {

struct FabricFacts {
  /// By ClassId.
  std::vector<ClassTraffic> classes;
  std::vector<Remarking> remarkings;
  std::vector<Burst> bursts;
  /// A bit for each priority that a stream used.
  absl::flat_hash_map<StreamId, std::uint8_t> stream_priorities;
  std::vector<CongestedFlow> congested_flows;
  std::vector<CongestedPair> congested_pairs;
  std::vector<Pauses> pauses;
  std::vector<HeldLink> held_links;
  std::vector<LldpSpeaker> speakers;
  /// The most bits a second that any flow sustained, which some link must be able to carry.
  double peak_rate = 0;

  unsigned priorities_of(StreamId id) const {
    const auto found = stream_priorities.find(id);
    return found != stream_priorities.end() ? found->second : 0;
  }
  Nanos longest_pause() const {
    Nanos longest = 0;
    for (const Pauses& entry : pauses) longest = std::max(longest, entry.longest.duration());
    return longest;
  }
  double most_paused_percent() const {
    double most = 0;
    for (const Pauses& entry : pauses) most = std::max(most, entry.paused_percent);
    return most;
  }
};

}  // namespace rdmascope
