// What happened to packets between capture points.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/sightings.h"
#include "wire/address.h"

namespace rdmascope {

/// One of the captures, in path order.
struct PathPoint {
  /// Printable.
  std::string name;
  /// For sentences: the name without its folders, where that is as clear.
  std::string label;
  std::uint64_t frames = 0;
  std::uint64_t rdma_packets = 0;
  /// Its clock minus the first point's. Unset if no chain of common packets joins the two.
  std::optional<Nanos> clock_offset;
  /// Packets that must have passed this point and are not in its capture.
  std::uint64_t missed = 0;
};

enum class Marking : std::uint8_t { dscp, pcp, service_level, ecn };

constexpr const char* marking_name(Marking marking) {
  constexpr const char* names[] = {"DSCP", "PCP", "SL", "ECN"};
  return names[static_cast<int>(marking)];
}

struct MarkingChange {
  Marking marking = Marking::dscp;
  std::uint8_t from = 0;
  std::uint8_t to = 0;

  auto operator<=>(const MarkingChange&) const = default;

  bool marks_congestion() const { return marking == Marking::ecn && to == 3; }
  /// A switch may set CE. It may not make a packet incapable of ECN, nor take a mark back.
  bool clears_ecn() const { return marking == Marking::ecn && (to == 0 || from == 3); }
};

/// RDMA packets, while both points were capturing.
struct CrossingCounts {
  std::uint64_t matched = 0;
  std::uint64_t lost = 0;
  /// Arrived, but one of the two captures lacks them.
  std::uint64_t missed_by_tap = 0;
  /// Seen upstream only, and either lost or missed.
  std::uint64_t undetermined = 0;
  /// Extra copies at the downstream point.
  std::uint64_t duplicated = 0;
  /// The ICRC was right upstream and wrong downstream.
  std::uint64_t corrupted = 0;
  std::uint64_t remarked = 0;
  std::uint64_t ce_marked = 0;
  std::uint64_t ecn_cleared = 0;

  std::uint64_t sent() const { return matched + lost; }
  void add(const CrossingCounts& other);
};

/// What one host sent to another through a segment.
struct Crossing {
  Address src;
  Address dst;
  /// Indexes of points. The frames below are those of `from`.
  std::size_t from = 0;
  std::size_t to = 0;
  CrossingCounts counts;
  Sightings losses;
  /// Of the lost packets, those that a NAK or the start of a resend names.
  std::uint64_t confirmed_losses = 0;
  std::uint64_t lost_responses = 0;
  std::uint64_t lost_cnps = 0;
  /// The destination QPs of the lost packets; TCP ports on iWARP.
  std::vector<std::uint32_t> lossy_qps;
  /// Bytes on the wire.
  std::uint32_t smallest_lost = UINT32_MAX;
  std::uint32_t largest_matched = 0;
  std::map<MarkingChange, Sightings> changes;
};

/// One-way delay above the least that was seen.
struct DelayVariation {
  std::uint64_t samples = 0;
  Nanos median = 0;
  Nanos p99 = 0;
};

/// The stretch between two neighbouring points.
struct PathSegment {
  /// The later point's clock minus the earlier one's. Unset if they share no packet.
  std::optional<Nanos> clock_offset;
  Nanos overlap = 0;
  /// The least delay there and back, which no clock offset affects.
  std::optional<Nanos> round_trip;
  /// In path order, and against it.
  std::array<DelayVariation, 2> delay;
  /// By sender and receiver.
  std::vector<Crossing> crossings;
  /// Seen at one point while the other was not capturing.
  std::uint64_t outside_overlap = 0;
  /// Of flows that only one of the points sees at all.
  std::uint64_t off_path = 0;
};

struct PathFacts {
  std::vector<PathPoint> points;
  /// Segment i lies between points i and i + 1.
  std::vector<PathSegment> segments;

  /// A span at `point`, by the first point's clock.
  Span on_first_clock(Span span, std::size_t point) const;
};

}  // namespace rdmascope
