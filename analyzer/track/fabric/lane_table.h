#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <utility>
#include <vector>

#include "base/prefetch.h"
#include "track/fabric/fabric_facts.h"
#include "track/ledger.h"
#include "track/transport/transport_facts.h"

namespace rdmascope {

/// Finds the lane of a packet, and keeps what is known of lanes.
class LaneTable {
 public:
  explicit LaneTable(Ledger& ledger) : ledger_{ledger} {}

  ClassLane& operator[](LaneId id) { return lanes_[id]; }
  const std::vector<ClassLane>& all() const { return lanes_; }

  /// Adds the lane if it is new. Gives no_lane at the limit.
  LaneId find(const Packet& packet, Cargo cargo);
  void count(LaneId id, const Packet& packet) {
    ClassLane& lane = lanes_[id];
    ++lane.packets;
    lane.bytes += packet.wire_length;
    lane.span.last = packet.moment();
  }
  void prefetch_counts(LaneId id) const {
    if (id == no_lane) return;
    prefetch(&lanes_[id].span.last);
    prefetch(&lanes_[id].packets);
  }
  /// Notes that a flow or a stream uses a lane.
  void enrol(LaneId id, FlowId flow, StreamId stream);
  void note_remarking(LaneId from, LaneId to, Moment moment, StreamId stream);
  void note_bulk(LaneId id, const Packet& packet);

  /// The flow that carries all the data from `src` to `dst`, if there is just one.
  FlowId sole_data_flow(const Address& src, const Address& dst) const;
  template <typename Visit>
  void for_each_between(const Address& src, const Address& dst, Visit visit) const {
    for (LaneId id = first_between(src, dst); id != no_lane; id = links_[id].next) {
      visit(lanes_[id]);
    }
  }

  /// Gives each lane its priority and its streams.
  void settle(const PriorityMap& priorities, const TransportFacts& transport);
  void finish(FabricFacts& facts);

 private:
  /// Beside each lane.
  struct Link {
    /// Between the same hosts.
    LaneId next = no_lane;
    FlowId first_flow = no_flow;
    bool more_flows = false;
  };

  LaneId first_between(const Address& src, const Address& dst) const;

  Ledger& ledger_;
  std::vector<ClassLane> lanes_;
  std::vector<Link> links_;
  absl::flat_hash_map<std::pair<Address, Address>, LaneId> first_lanes_;
  LaneId recent_ = no_lane;
  std::size_t other_lanes_ = 0;
  std::vector<std::pair<LaneId, FlowId>> members_;
  std::map<std::pair<LaneId, LaneId>, Remarking> remarkings_;
  std::map<LaneId, std::vector<Burst>> bursts_;
};

}  // namespace rdmascope
