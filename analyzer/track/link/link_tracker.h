#pragma once

#include "model/fabric/fabric_options.h"
#include "track/link/lldp_tracker.h"
#include "track/link/pause_tracker.h"

namespace rdmascope {

/// What belongs to the tapped links and not to any pair of hosts: pauses, LLDP, and the map from
/// markings to priorities. Every shard sees it.
struct LinkTracker {
  LinkTracker(TrackerOutput& output, const FabricOptions& options)
      : priorities{options.trust, options.dscp_to_priority},
        pauses{output, options.link_speed},
        lldp{output} {}

  /// Of a frame on Ethernet.
  std::uint8_t priority_of(const Packet& packet) const {
    return priorities.priority_of(ClassMarking::of(packet)).value;
  }

  PriorityMap priorities;
  PauseTracker pauses;
  LldpTracker lldp;
};

}  // namespace rdmascope
