// Questions about the traffic of each class that several fabric rules ask.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <optional>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

using TrafficList = std::vector<const ClassTraffic*>;

/// The one with the most bytes, or null.
const ClassTraffic* heaviest(const TrafficList& group);
std::uint64_t packets_in(const TrafficList& group);
TrafficList traffic_held_by(const Pauses& pauses, const Facts& facts);

/// The RDMA traffic on Ethernet between two hosts, by class, in both directions.
struct Conversation {
  TrafficList data;
  TrafficList acks;
  TrafficList cnps;
  ClassPlan plan;

  /// Whether one class's data is a sideline to another's: small messages, or a small share of the
  /// bytes.
  bool is_light(const ClassTraffic& traffic) const;
};
void for_each_conversation(const Facts& facts, const Policy& policy,
                           const std::function<void(const Conversation&)>& visit);

/// The confirmed losses on the streams of some traffic, one entry for each stream and kind.
std::vector<const Sightings*> losses_on(const ClassTraffic& traffic, const Facts& facts);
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

/// Which priorities are paused on which link. A pause says nothing about any other link.
class PausedLinks {
 public:
  explicit PausedLinks(const Facts& facts);
  /// A bit for each priority that is paused, in either direction, on the link of `traffic`.
  unsigned priorities_on(const ClassTraffic& traffic) const;

 private:
  absl::flat_hash_map<Mac, unsigned> by_sender_;
  /// Of senders that no traffic addresses, whose link only the interface shows.
  absl::flat_hash_map<std::uint16_t, unsigned> by_interface_;
  /// Of those on interfaces without traffic, as when a tap gives each direction its own.
  unsigned anywhere_ = 0;
};

}  // namespace rdmascope
