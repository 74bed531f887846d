#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <vector>

#include "track/congestion/congested_sender.h"
#include "track/shard_output.h"

namespace rdmascope {

/// Follows marks and CNPs in one shard. It knows only the flows and hosts that have had one.
class CongestionTracker {
 public:
  explicit CongestionTracker(ShardOutput& output) : output_{output} {}

  /// Starts to follow a data flow. Null at the limit.
  std::unique_ptr<CongestedSender> watch(const HostPair& hosts, const FlowHistory& history,
                                         Moment moment);
  /// Emits what `sender` came to.
  void release(std::unique_ptr<CongestedSender> sender, std::uint64_t packets);
  /// Any data packet of a watched flow, and any marked one. `sender` is null for other flows.
  void on_data(CongestedSender* sender, const Packet& packet, StreamId stream, bool marked,
               Nanos held_until);
  /// `sender` is the flow to be slowed, if that is known.
  void on_cnp(CongestedSender* sender, const Packet& packet, StreamId stream);

  /// Adds the pairs, without what their traffic classes and their flows will tell.
  void describe(std::vector<CongestedPair>& pairs) const;
  void forget_pairs() { pairs_.clear(); }

 private:
  struct PairState {
    CongestedPair facts;
    Sightings waiting;
    Nanos longest_gap = 0;

    void stop_waiting();
    /// Comes before a mark or a CNP is added to `facts`.
    void note_signal(Nanos time);
  };

  PairState* pair_of(const HostPair& hosts, Moment moment);

  ShardOutput& output_;
  std::size_t senders_watched_ = 0;
  absl::node_hash_map<HostPair, PairState> pairs_;
};

}  // namespace rdmascope
