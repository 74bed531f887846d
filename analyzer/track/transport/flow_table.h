#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <utility>

#include "track/transport/flow.h"

namespace rdmascope {

/// Owns the flows and the links between hosts, and finds them by key.
class FlowTable {
 public:
  explicit FlowTable(TransportBooks& books) : books_{books} {}

  Flow* find(const FlowKey& key) const {
    const auto found = current_.find(key);
    if (found == current_.end()) return nullptr;
    Flow* flow = (*found)->continues != nullptr ? (*found)->continues : *found;
    return flow->retired ? nullptr : flow;
  }
  void prefetch(const FlowKey& key) const { current_.prefetch(key); }
  /// A new flow, which takes the key over from any earlier one. Null at the limit.
  Flow* add(const FlowKey& key, const Packet& packet);
  /// Null at the limit.
  HostLink* link(const Address& src, const Address& dst, Moment now);
  /// The flow with this key on another capture interface.
  Flow* find_elsewhere(const FlowKey& key) const;

  Flow& operator[](FlowId id) { return flows_[id]; }
  std::deque<Flow>& flows() { return flows_; }
  std::deque<HostLink>& links() { return links_; }

 private:
  struct ByKey {
    using is_transparent = void;
    static const FlowKey& key(const FlowKey& key) { return key; }
    static const FlowKey& key(const Flow* flow) { return flow->key; }
    std::size_t operator()(const auto& flow) const { return key(flow).hash(); }
    bool operator()(const auto& a, const auto& b) const { return key(a) == key(b); }
  };

  TransportBooks& books_;
  std::deque<Flow> flows_;
  absl::flat_hash_set<Flow*, ByKey, ByKey> current_;
  std::deque<HostLink> links_;
  absl::flat_hash_map<std::pair<Address, Address>, HostLink*> links_by_hosts_;
  /// The interfaces seen, up to a few.
  std::vector<std::uint16_t> interfaces_;
};

}  // namespace rdmascope
