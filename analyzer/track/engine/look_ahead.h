#pragma once

#include <cstdint>
#include <span>

#include "model/observation.h"
#include "wire/packet.h"

namespace rdmascope {

class Trackers;

/// Where a packet's flow is likely to be found.
struct FlowHint {
  std::uint32_t hash;
  std::uint32_t shard;
};

/// Needs no state, so that the thread that decodes can do it.
void make_hints(std::span<const Packet> packets, FlowHint* hints);

/// Feeds each packet in turn, and puts what feed() returns in `seen`, unless that is null. It only
/// fetches state ahead of time, so a plain loop gives the same results.
void feed_looking_ahead(Trackers& trackers, std::span<const Packet> packets, const FlowHint* hints,
                        Observation* seen);

}  // namespace rdmascope
