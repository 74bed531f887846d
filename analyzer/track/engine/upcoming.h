#pragma once

#include <cstdint>

#include "wire/packet.h"

namespace rdmascope {

class FlowIndex;
struct Flow;

/// A packet that is about to be tracked, and where to look for its flow.
struct Upcoming {
  const Packet* packet;
  const FlowIndex* index;
  std::uint32_t hash;
  /// Its place among the packets that were fed together.
  std::uint32_t position;
  /// A guess, or null.
  Flow* likely;
};

}  // namespace rdmascope
