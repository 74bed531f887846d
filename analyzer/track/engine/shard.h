#pragma once

#include <span>

#include "model/facts.h"
#include "track/rc/transport_tracker.h"
#include "track/traffic/traffic_tracker.h"

namespace rdmascope {

/// The same for both directions between two hosts, and in every run.
inline std::size_t shard_of(const Address& a, const Address& b) {
  static_assert(shard_count == 16);
  const std::uint64_t both = mix(folded(a) + folded(b), folded(a) ^ folded(b));
  return both * 0x9e3779b97f4a7c15 >> 60;
}

/// Tracks some of the pairs of hosts. What it emits depends only on their packets, on the links'
/// pauses and LLDP, and on the time.
class Shard {
 public:
  Shard(TrackerOutput& output, Arena& arena, LinkTracker& link)
      : state_{output, {arena}}, traffic_{output, link} {}

  /// A packet with a BTH. `likely` is a guess at its flow, or null.
  void on_rdma(const Packet& packet, Observation& seen, Flow* likely);
  /// Any other traffic between hosts.
  void on_other(const Packet& packet, const Observation& seen) { traffic_.on_other(packet, seen); }
  /// Runs the timers. The packets so far came in tick `before`.
  void advance(Tick before, Tick now);

  /// Emits the progress of the streams that have made any.
  void report_progress();
  /// Tells `sink` what is still open, as it would end if no packet followed.
  void describe_open(EventSink& sink);
  /// Adds the sums that are kept for each pair of hosts.
  void describe(Facts& facts);
  void start_window();
  /// Ends every flow.
  void finish();

  const FlowIndex& index() const { return flows_.index(); }

 private:
  [[gnu::noinline]] void make_room(Moment now);
  void run_timers(Tick now);
  void free_flows(std::span<Flow* const> flows, StreamClosed::Why why);

  ShardState state_;
  FlowTable flows_{state_};
  TransportTracker transport_{state_, flows_};
  TrafficTracker traffic_;
};

}  // namespace rdmascope
