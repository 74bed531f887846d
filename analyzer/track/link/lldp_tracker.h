#pragma once

#include <map>
#include <utility>
#include <vector>

#include "model/fabric/pause_facts.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Keeps each device's last advertisement.
class LldpTracker {
 public:
  explicit LldpTracker(TrackerOutput& output) : output_{output} {}

  /// Adds any DSCPs that the frame maps to `dscp_map`.
  void on_lldp(const Packet& packet, DscpMap& dscp_map);
  std::vector<LldpSpeaker> describe() const;

 private:
  TrackerOutput& output_;
  std::map<std::pair<std::uint16_t, Mac>, LldpSpeaker> speakers_;
};

}  // namespace rdmascope
