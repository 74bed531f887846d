#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <utility>

#include "model/fabric/fabric_facts.h"
#include "track/congestion/sender_watch.h"
#include "track/ledger.h"
#include "track/traffic/class_table.h"

namespace rdmascope {

/// Follows marks and CNPs. It knows only the flows and hosts that have had one.
class CongestionTracker {
 public:
  using Handle = std::uint32_t;
  static constexpr Handle unwatched = ~Handle{0};

  explicit CongestionTracker(Ledger& ledger) : ledger_{ledger} {}

  /// Starts to follow the data flow from `src` to `dst`. Gives `unwatched` at the limit.
  Handle watch(FlowId flow, const Address& src, const Address& dst, const FlowHistory& history,
               Moment moment);
  /// Any data packet of a watched flow, and any marked one.
  void on_data(Handle handle, const Packet& packet, StreamId stream, bool marked, Nanos held_until);
  /// `handle` is that of the flow to be slowed.
  void on_cnp(Handle handle, const Packet& packet, StreamId stream);
  void set_packet_count(Handle handle, std::uint64_t packets) {
    flows_[handle].facts.packets = packets;
  }
  void finish(const ClassTable& lanes, FabricFacts& facts);

 private:
  struct PairState {
    CongestedPair facts;
    Sightings waiting;
    Nanos longest_gap = 0;

    void stop_waiting();
  };
  struct FlowState {
    CongestedFlow facts;
    SenderWatch sender;
    PairState* pair;
    /// The first mark since the last CNP.
    Moment waiting;
    Nanos last_cnp = 0;
  };

  PairState* pair_of(const Address& src, const Address& dst, Moment moment);

  Ledger& ledger_;
  std::deque<FlowState> flows_;
  std::deque<PairState> pairs_;
  absl::flat_hash_map<std::pair<Address, Address>, PairState*> pair_index_;
};

}  // namespace rdmascope
