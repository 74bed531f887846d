#pragma once

#include <map>
#include <utility>
#include <vector>

#include "model/fabric/pause_facts.h"
#include "track/ledger.h"

namespace rdmascope {

/// Keeps each device's last advertisement.
class LldpTracker {
 public:
  explicit LldpTracker(Ledger& ledger) : ledger_{ledger} {}

  /// Adds any DSCPs that the frame maps to `dscp_map`.
  void on_lldp(const Packet& packet, DscpMap& dscp_map);
  std::vector<LldpSpeaker> finish();

 private:
  Ledger& ledger_;
  std::map<std::pair<std::uint16_t, Mac>, LldpSpeaker> speakers_;
};

}  // namespace rdmascope
