#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <utility>

#include "track/rc/flow_index.h"

namespace rdmascope {

/// Owns the flows and the links between hosts, and finds them by key.
class FlowTable {
 public:
  explicit FlowTable(TransportBooks& books) : books_{books} {}

  Flow* find(const FlowKey& key) const {
    Flow* flow = current_.find(key);
    if (flow != nullptr && flow->continues() != nullptr) flow = flow->continues();
    return flow != nullptr && !flow->retired ? flow : nullptr;
  }
  const FlowIndex& index() const { return current_; }
  /// A new flow, which takes the key over from any earlier one. Null at the limit.
  Flow* add(const FlowKey& key, const Packet& packet);
  /// Null at the limit.
  HostLink* link(const Address& src, const Address& dst, Moment now);
  /// The flow with this key on another capture interface.
  Flow* find_elsewhere(const FlowKey& key) const;
  /// Gives back the memory of flows and trackers. Only links() may be used afterwards.
  void forget_flows() {
    flows_.clear();
    current_ = FlowIndex{1};
    links_by_hosts_ = {};
    books_.arena.release();
  }

  Flow& operator[](FlowId id) { return *flows_[id]; }
  FlowId size() const { return flows_.size(); }
  std::deque<HostLink>& links() { return links_; }

 private:
  TransportBooks& books_;
  std::deque<Arena::Owner<Flow>> flows_;
  FlowIndex current_;
  std::deque<HostLink> links_;
  absl::flat_hash_map<std::pair<Address, Address>, HostLink*> links_by_hosts_;
  /// The interfaces seen, up to a few.
  std::vector<std::uint16_t> interfaces_;
};

}  // namespace rdmascope
