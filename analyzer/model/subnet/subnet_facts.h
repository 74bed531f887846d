#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "model/sightings.h"

namespace rdmascope {

struct SubnetModel;

/// Packets with a payload, of one service level on one virtual lane.
struct LaneUse {
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  Moment first;
};

inline constexpr unsigned lane_count = 16;
using LaneUses = std::array<std::array<LaneUse, lane_count>, lane_count>;

/// Packets whose LRH has a LID that they may not use.
struct BadAddressing {
  Sightings packets;
  /// The other LID of the first of them.
  std::uint16_t other_lid = 0;
};

struct SubnetFacts {
  /// Node descriptions by LID, safe to print.
  std::map<std::uint16_t, std::string> names;
  /// Null unless the capture holds management datagrams other than CM's. See subnet_model.h.
  std::shared_ptr<const SubnetModel> model;
  /// By service level, then lane. Null without native InfiniBand data.
  std::shared_ptr<const LaneUses> lanes;
  std::map<std::uint16_t, BadAddressing> bad_sources;
  std::map<std::uint16_t, BadAddressing> bad_destinations;
};

}  // namespace rdmascope
