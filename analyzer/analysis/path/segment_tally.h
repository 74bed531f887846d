// What a segment's two points saw, before it is known which way each packet was going.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/path/clock_survey.h"
#include "analysis/path/delay.h"
#include "analysis/path/passage.h"
#include "model/path_facts.h"

namespace rdmascope {

/// The packets of one flow that only one side saw.
struct UnmatchedTally {
  /// By their fate.
  Sightings lost;
  Sightings untold;
  std::uint64_t arrived = 0;
  Sightings unheeded;
  /// Of those, how many were resends.
  std::uint64_t resent = 0;
  std::uint64_t copies = 0;
  std::uint32_t smallest_lost = UINT32_MAX;

  std::uint64_t total() const { return lost.count + untold.count + arrived + unheeded.count; }
};

enum class FlowKind : std::uint8_t { requests, responses, cnps, tcp };

/// One kind of packet, from one host to one QP or TCP port.
struct FlowTally {
  std::uint32_t direction = 0;
  std::uint32_t dest_qp = 0;
  FlowKind kind = FlowKind::requests;
  /// On TCP, the other direction.
  std::uint32_t opposite = 0;
  std::uint64_t matched = 0;
  /// By side: all its packets, and the copies among them.
  std::array<std::uint64_t, 2> seen{};
  std::array<std::uint64_t, 2> copies{};
  /// By side; null while there are none.
  std::array<std::unique_ptr<UnmatchedTally>, 2> only_at;
};

/// One host's packets to another. Entries 2n and 2n + 1 are the two directions of one pair of
/// hosts.
struct DirectionTally {
  Address src;
  Address dst;
  /// Other TCP counts here too.
  std::uint64_t matched = 0;
  std::uint64_t requests = 0;
  /// By side, the requests that only that side saw.
  std::array<std::int64_t, 2> lone_requests{};
  std::uint32_t largest_matched = 0;
  /// Positive where TTLs, or times, say that it runs from side 0 to side 1.
  std::int64_t ttl_votes = 0;
  std::int64_t time_votes = 0;
  /// Of the latest sure match, until one of the opposite direction has been compared with it.
  std::optional<Nanos> fresh_delay;
  /// By the side at which the ICRC was wrong.
  std::array<std::uint64_t, 2> corrupt_at{};
  std::uint64_t remarked = 0;
  /// From side 0 to side 1, with the frames at each side.
  std::map<MarkingChange, std::array<Sightings, 2>> changes;
};

struct DirectionDelay {
  std::uint64_t fingerprint = 0;
  std::uint32_t direction = 0;
  /// Side 1's aligned time minus side 0's.
  DelaySample sample;
};

struct SegmentTally {
  ClockAlignment clocks;
  std::vector<DirectionTally> directions;
  std::vector<FlowTally> flows;
  std::vector<DirectionDelay> delays;
  std::uint64_t outside_overlap = 0;
};

}  // namespace rdmascope
