#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <utility>
#include <vector>

#include "base/prefetch.h"
#include "model/fabric/fabric_facts.h"
#include "model/transport_facts.h"
#include "track/ledger.h"

namespace rdmascope {

/// Finds the lane of a packet, and keeps what is known of lanes.
class ClassTable {
 public:
  explicit ClassTable(Ledger& ledger) : ledger_{ledger} {}

  ClassTraffic& operator[](ClassId id) { return lanes_[id]; }
  const std::vector<ClassTraffic>& all() const { return lanes_; }

  /// Adds the lane if it is new. Gives no_class at the limit.
  ClassId find(const Packet& packet, Cargo cargo);
  void count(ClassId id, const Packet& packet) {
    ClassTraffic& lane = lanes_[id];
    ++lane.packets;
    lane.bytes += packet.wire_length;
    lane.span.last = packet.moment();
  }
  void prefetch_counts(ClassId id) const {
    if (id == no_class) return;
    prefetch(&lanes_[id].span.last);
    prefetch(&lanes_[id].packets);
  }
  /// Notes that a flow or a stream uses a lane.
  void enrol(ClassId id, FlowId flow, StreamId stream);
  void note_remarking(ClassId from, ClassId to, Moment moment, StreamId stream);
  void note_bulk(ClassId id, const Packet& packet);

  /// The flow that carries all the data from `src` to `dst`, if there is just one.
  FlowId sole_data_flow(const Address& src, const Address& dst) const;
  template <typename Visit>
  void for_each_between(const Address& src, const Address& dst, Visit visit) const {
    for (ClassId id = first_between(src, dst); id != no_class; id = links_[id].next) {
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
    ClassId next = no_class;
    FlowId first_flow = no_flow;
    bool more_flows = false;
  };

  ClassId first_between(const Address& src, const Address& dst) const;

  Ledger& ledger_;
  std::vector<ClassTraffic> lanes_;
  std::vector<Link> links_;
  absl::flat_hash_map<std::pair<Address, Address>, ClassId> first_lanes_;
  ClassId recent_ = no_class;
  std::size_t other_lanes_ = 0;
  std::vector<std::pair<ClassId, FlowId>> members_;
  std::map<std::pair<ClassId, ClassId>, Remarking> remarkings_;
  std::map<ClassId, std::vector<Burst>> bursts_;
};

}  // namespace rdmascope
