#include "track/rc/flow_table.h"

#include <algorithm>

namespace rdmascope {
namespace {

constexpr std::size_t most_interfaces_searched = 16;

}  // namespace

HostLink* FlowTable::link(const Address& src, const Address& dst, Moment now) {
  if (const auto found = links_by_hosts_.find({src, dst}); found != links_by_hosts_.end()) {
    return found->second;
  }
  if (links_.size() >= 2 * host_pair_limit.value) {
    books_.ledger.reached(host_pair_limit, now);
    return nullptr;
  }
  HostLink& forward = links_.emplace_back();
  HostLink& backward = src == dst ? forward : links_.emplace_back();
  forward.reverse = &backward;
  backward.reverse = &forward;
  forward.src = backward.dst = src;
  forward.dst = backward.src = dst;
  backward.number = links_.size() - 1;
  forward.number = backward.number - (src == dst ? 0 : 1);
  links_by_hosts_[{dst, src}] = &backward;
  return links_by_hosts_[{src, dst}] = &forward;
}

Flow* FlowTable::add(const FlowKey& key, const Packet& packet) {
  if (flows_.size() >= flow_limit.value) {
    books_.ledger.reached(flow_limit, packet.moment());
    return nullptr;
  }
  HostLink* hosts = link(key.src, key.dst, packet.moment());
  if (hosts == nullptr) return nullptr;
  Flow& flow = *flows_.emplace_back(books_.arena.make<Flow>());
  flow.qp = key.qp;
  flow.link = hosts;
  flow.id = flows_.size() - 1;
  flow.first_ip_id = packet.ip_id;
  current_.insert(flow);
  books_.facts.flows.push_back(
      {.direction = hosts->number, .pkey = packet.pkey, .first_frame = packet.frame});
  if (interfaces_.size() < most_interfaces_searched &&
      std::find(interfaces_.begin(), interfaces_.end(), key.qp.interface()) == interfaces_.end()) {
    interfaces_.push_back(key.qp.interface());
  }
  return &flow;
}

Flow* FlowTable::find_elsewhere(const FlowKey& key) const {
  for (const std::uint16_t interface : interfaces_) {
    FlowKey other = key;
    other.qp.place = (key.qp.place & ~std::uint64_t{0xffff}) | interface;
    if (Flow* flow = interface != key.qp.interface() ? find(other) : nullptr) return flow;
  }
  return nullptr;
}

}  // namespace rdmascope
