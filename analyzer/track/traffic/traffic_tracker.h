#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "track/congestion/congestion_tracker.h"
#include "track/link/link_tracker.h"
#include "track/rc/flow.h"
#include "track/traffic/class_table.h"

namespace rdmascope {

/// Counts one shard's packets by traffic class, and shows them to the trackers of congestion and of
/// pauses when those have reason to look.
class TrafficTracker {
 public:
  TrafficTracker(ShardOutput& output, LinkTracker& link)
      : output_{output}, link_{link}, classes_{output}, congestion_{output} {}

  /// A packet with a BTH that is not a copy. `flow` may be null.
  void on_rdma(const Packet& packet, const OpcodeInfo& info, const Observation& seen, Flow* flow);
  /// Any other IP or Ethernet frame. TCP that carries iWARP has a stream.
  void on_other(const Packet& packet, const Observation& seen);
  /// Emits what is known of a flow's congestion. Its next mark or CNP starts anew.
  void end_congestion(Flow& flow) {
    FlowTraffic& traffic = flow.traffic;
    if (traffic.congestion)
      congestion_.release(std::move(traffic.congestion), traffic.meter.packets);
  }
  /// The same, and forgets the flow.
  void release(Flow& flow);

  void describe(FabricFacts& facts) const;
  /// Every flow must have been released.
  void start_window();

 private:
  /// What decides how a packet with a BTH is counted.
  struct Nature {
    Cargo cargo;
    /// It is InfiniBand's own, and not RoCE.
    bool native;
    bool marked;
    bool datagram;
  };

  void take(const Packet& packet, Nature nature, const Observation& seen, Flow* flow);
  /// Counts a packet in the class that `slot` remembers, or finds it another. Null at the limit.
  ClassTraffic* count(ClassSlot& slot, const Packet& packet, Cargo cargo, StreamId stream);
  [[gnu::noinline]] void change_class(ClassSlot& slot, const Packet& packet, Cargo cargo,
                                      StreamId stream);
  void measure(RateMeter& meter, const Packet& packet);
  [[gnu::noinline]] void close_rate_window(RateMeter& meter);
  void show_to_pauses(const Packet& packet, const ClassTraffic* traffic);
  [[gnu::noinline]] void on_congested_data(const Packet& packet, StreamId stream, Flow* flow,
                                           bool draws_cnp);
  [[gnu::noinline]] void on_notification(const Packet& packet, StreamId stream, const Flow* flow);
  void watch(Flow& flow, Moment moment);

  ShardOutput& output_;
  LinkTracker& link_;
  ClassTable classes_;
  CongestionTracker congestion_;
  /// By stream and sender, since iWARP's data runs both ways.
  absl::flat_hash_map<std::pair<StreamId, bool>, FlowTraffic> iwarp_;
};

}  // namespace rdmascope
