#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/facts.h"
#include "track/census.h"
#include "track/engine/batch_plan.h"
#include "track/engine/upcoming.h"
#include "track/rc/transport_tracker.h"
#include "track/subnet/subnet_tracker.h"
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
  /// It only reads `link`, and reaches the other three only in file order.
  Shard(std::size_t number, LinkTracker& link, TrackerOutput& output, CensusTaker& census,
        SubnetTracker& subnet)
      : number_{number},
        census_{census},
        subnet_{subnet},
        output_{output},
        traffic_{output_, link} {}

  /// A packet with a BTH. `likely` is a guess at its flow, or null.
  void on_rdma(const Packet& packet, Observation& seen, Flow* likely);
  /// Takes its own packets of these batches, and leaves its results in its journal. Other shards
  /// may do the same meanwhile. `seen` has a place for each packet of the batches, or is null.
  void run_apart(BatchPlans batches, Observation* seen);
  /// Any other traffic between hosts.
  void on_other(const Packet& packet, const Observation& seen) { traffic_.on_other(packet, seen); }
  /// Runs the timers. The packets so far came in tick `before`.
  void advance(Tick before, Tick now);

  /// Emits the progress of the streams that have made any.
  void report_progress();
  /// Tells `listener` what is still open, as it would end if no packet followed.
  void describe_open(EventSink& listener);
  /// Adds its running sums.
  void describe(Facts& facts);
  void start_window();
  /// Ends the flows a few at a time, oldest first, and returns whether any are left. No packet may
  /// follow the first call.
  bool finish_some();

  const FlowIndex& index() const { return flows_.index(); }
  ShardOutput& output() { return output_; }

 private:
  // The first two are the third, each compiled as a whole.
  template <std::uint8_t opcode>
  void track_opcode(const Packet& packet, Observation& seen, Flow* likely);
  void track_any(const Packet& packet, Observation& seen, Flow* likely);
  void track(const Packet& packet, const OpcodeInfo& info, Observation& seen, Flow* likely);
  [[gnu::noinline]] void make_room(Moment now);
  void run_timers(Tick now);
  void wind_up(Flow& flow, StreamClosed::Why why);
  void free_wound_up(std::span<Flow* const> flows);
  void free_flows(std::span<Flow* const> flows, StreamClosed::Why why);

  std::size_t number_;
  CensusTaker& census_;
  SubnetTracker& subnet_;
  Arena arena_;
  ShardOutput output_;
  RdmaTally tally_;
  std::vector<Upcoming> queue_;
  /// All flows, once the input has ended, and how many of them have been wound up.
  std::optional<std::vector<Flow*>> ending_;
  std::size_t ended_ = 0;
  ShardState state_{output_, {arena_}};
  FlowTable flows_{state_};
  TransportTracker transport_{state_, flows_};
  TrafficTracker traffic_;
};

}  // namespace rdmascope
