// Packets that switches trimmed. They are among Facts::conclusions if there were any.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "model/observation.h"
#include "model/sightings.h"

namespace rdmascope {

/// Of the data from one host to another.
struct Trims {
  /// Packets that passed the capture point trimmed.
  Sightings seen;
  /// The receiver's NACKs that give a trim as their reason, and those of them that name the last
  /// hop.
  Sightings nacks;
  std::uint64_t last_hop_nacks = 0;
  /// Either of those among sFlow's samples.
  Sightings samples;
  /// Of the trimmed packets.
  std::set<std::uint8_t> dscps;
  /// The first few destination QPs of trimmed RoCE.
  std::set<std::uint32_t> qps;
};

struct TrimFacts {
  std::map<HostPair, Trims> pairs;
};

}  // namespace rdmascope
