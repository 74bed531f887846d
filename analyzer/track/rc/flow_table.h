#pragma once

#include <absl/container/flat_hash_map.h>
#include <boost/intrusive/list.hpp>

#include <array>
#include <vector>

#include "track/rc/flow_index.h"

namespace rdmascope {

/// Owns one shard's pairs of hosts and their flows, finds them by key, and knows how long each flow
/// has been quiet. The two flows of a connection always share their timer.
class FlowTable {
 public:
  explicit FlowTable(ShardState& shard) : shard_{shard} {}
  FlowTable(const FlowTable&) = delete;
  FlowTable& operator=(const FlowTable&) = delete;
  ~FlowTable();

  const FlowIndex& index() const { return index_; }
  Flow* find(const FlowKey& key) const {
    Flow* flow = index_.find(key);
    if (flow == nullptr || !flow->retired) [[likely]]
      return flow;
    flow = flow->continues();
    return flow != nullptr && !flow->retired ? flow : nullptr;
  }
  /// The flow with this key on another capture interface.
  Flow* find_elsewhere(const FlowKey& key) const;
  /// Null at the limit.
  Direction* direction(const Address& src, const Address& dst, Moment now);
  /// A new flow, which takes the key over from any earlier one.
  Flow& add(Direction& direction, const QpKey& qp, const Packet& packet);
  /// Makes `alias`, which is new, another name for `flow`.
  void add_alias(Flow& flow, Flow& alias);
  /// Frees a flow that nothing refers to any more.
  void erase(Flow& flow);

  /// Restarts the timer of a flow and of its peer.
  void touch(Flow& flow) {
    if (!flow.active) [[unlikely]]
      activate(flow);
  }
  /// The flows that were touched since the last call. They are quiet from `since` on.
  std::vector<Flow*> take_active(Tick since);
  std::vector<Flow*> active();
  /// When the first timer of a quiet flow runs out.
  Tick next_expiry() const;
  /// The flows whose timers have run out. Each must then be touched, put to sleep or erased.
  std::vector<Flow*> expired(Tick now);
  void put_to_sleep(Flow& flow);
  /// The flows that must go to keep within the caps, if any.
  std::vector<Flow*> excess_asleep();
  bool is_crowded() const { return awake_ > flow_limit.value; }
  std::vector<Flow*> quietest_awake();
  std::vector<Flow*> all();

  template <typename Visit>
  void for_each_direction(Visit visit) const {
    for (const auto& [hosts, pair] : pairs_) {
      visit(pair->forward);
      if (hosts.first != hosts.second) visit(pair->backward);
    }
  }
  void erase_pairs_without_flows();

 private:
  using Queue =
      boost::intrusive::list<Flow, boost::intrusive::member_hook<Flow, TimerHook, &Flow::timer>,
                             boost::intrusive::constant_time_size<false>>;
  /// Flows that are quiet, by what they may still wait for.
  enum Wait : std::uint8_t { stragglers, next_request, retry, wait_count };

  [[gnu::noinline]] void activate(Flow& flow);
  static Wait wait_of(const Flow& flow);

  ShardState& shard_;
  FlowIndex index_;
  /// By the lower address and the higher.
  absl::flat_hash_map<HostPair, HostPairState*> pairs_;
  Queue active_;
  /// Each in the order in which its flows fell quiet.
  std::array<Queue, wait_count> quiet_;
  Queue asleep_;
  std::size_t awake_ = 0;
  std::size_t sleeping_ = 0;
};

}  // namespace rdmascope
