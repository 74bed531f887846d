// Questions about lanes that several fabric rules ask.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

using Lanes = std::vector<const ClassTraffic*>;

/// The one with the most bytes, or null.
const ClassTraffic* heaviest(const Lanes& lanes);
std::uint64_t packets_in(const Lanes& lanes);
Lanes lanes_held_by(const Pauses& pauses, const Facts& facts);

/// The RDMA lanes on Ethernet between two hosts, in both directions.
struct Conversation {
  Lanes data;
  Lanes acks;
  Lanes cnps;
  ClassPlan plan;

  /// Whether a data lane is a sideline to another: small messages, or a small share of the bytes.
  bool is_light(const ClassTraffic& lane) const;
};
void for_each_conversation(const Facts& facts, const Policy& policy,
                           const std::function<void(const Conversation&)>& visit);

/// The confirmed losses on a lane's streams, one entry for each stream and kind.
std::vector<const Sightings*> losses_on(const ClassTraffic& lane, const Facts& facts);
/// The ACK round trip of the slowest of some streams.
Nanos round_trip_of(std::span<const StreamId> streams, const Facts& facts,
                    Nanos LatencySummary::*measure = &LatencySummary::median);
/// How long two spans share, or, if negative, how far apart they lie.
Nanos overlap(const Span& a, const Span& b);

/// The devices whose DCBX speaks for an interface: its own, or else all in the capture.
std::vector<const LldpSpeaker*> dcbx_speakers(std::uint16_t interface, const Facts& facts);
/// A bit for each priority that DCBX makes lossless there.
std::optional<unsigned> advertised_lossless(std::uint16_t interface, const Facts& facts);
/// A bit for each priority on which some device asked for a pause.
unsigned paused_priorities(const Facts& facts);

}  // namespace rdmascope
