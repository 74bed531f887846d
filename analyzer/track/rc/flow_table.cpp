#include "track/rc/flow_table.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// In seconds, by FlowTable::Wait. The last outlasts a retry timer of any usual exponent.
constexpr Tick longest_quiet[] = {5, 60, 3600};
/// Forgetting a sleeping flow costs only that its next packet starts a new stream.
constexpr std::size_t most_asleep = 65'536;
constexpr std::size_t most_interfaces_searched = 16;

HostPair unordered(const Address& a, const Address& b) { return std::minmax(a, b); }

/// Puts flows in the order in which they began, which makes results independent of their timers.
std::vector<Flow*> in_order(std::vector<std::pair<FrameNumber, Flow*>> flows) {
  std::stable_sort(flows.begin(), flows.end(), [](auto& a, auto& b) { return a.first < b.first; });
  std::vector<Flow*> ordered;
  ordered.reserve(flows.size());
  for (const auto& entry : flows) ordered.push_back(entry.second);
  return ordered;
}

}  // namespace

FlowTable::~FlowTable() {
  Arena& arena = shard_.history.arena;
  const auto destroy = [&](Flow* flow) {
    if (flow->requests != nullptr) arena.destroy(flow->requests);
    if (flow->extras) {
      for (Flow* alias : flow->extras->aliases) arena.destroy(alias);
    }
    arena.destroy(flow);
  };
  for (Queue& queue : quiet_) active_.splice(active_.end(), queue);
  active_.splice(active_.end(), asleep_);
  active_.clear_and_dispose(destroy);
  for (const auto& entry : pairs_) arena.destroy(entry.second);
}

Direction* FlowTable::direction(const Address& src, const Address& dst, Moment now) {
  const HostPair hosts = unordered(src, dst);
  auto found = pairs_.find(hosts);
  if (found == pairs_.end()) {
    if (pairs_.size() >= host_pair_limit.value) {
      shard_.output.reached(host_pair_limit, now);
      return nullptr;
    }
    found = pairs_.emplace(hosts, shard_.history.arena.make<HostPairState>(hosts, shard_.history))
                .first;
  }
  return &found->second->from(src);
}

Flow& FlowTable::add(Direction& direction, const QpKey& qp, const Packet& packet) {
  HostPairState& pair = direction.pair;
  Flow& flow = *shard_.history.arena.make<Flow>();
  flow.direction = &direction;
  flow.qp = qp;
  flow.number = pair.flows_opened++;
  flow.first_frame = packet.frame;
  flow.first_ip_id = packet.ip_id;
  flow.pkey = packet.pkey;
  index_.insert(flow);
  activate(flow);
  ++pair.flows_left;
  ++awake_;

  const auto remember = [](auto& list, std::uint16_t value) {
    if (list.size() < most_interfaces_searched &&
        std::find(list.begin(), list.end(), value) == list.end())
      list.push_back(value);
  };
  remember(pair.interfaces, qp.interface());
  remember(direction.pkeys, packet.pkey);
  return flow;
}

void FlowTable::add_alias(Flow& flow, Flow& alias) {
  alias.retired = true;
  alias.add_extras().continues = &flow;
  alias.timer.unlink();
  flow.add_extras().aliases.push_back(&alias);
  flow.spans_interfaces = true;
}

Flow* FlowTable::find_elsewhere(const FlowKey& key) const {
  const auto pair = pairs_.find(unordered(key.src, key.dst));
  if (pair == pairs_.end()) return nullptr;
  for (const std::uint16_t interface : pair->second->interfaces) {
    if (interface == key.qp.interface()) continue;
    if (Flow* flow = find({key.src, key.dst, key.qp.on_interface(interface)})) return flow;
  }
  return nullptr;
}

void FlowTable::erase(Flow& flow) {
  if (flow.extras) {
    for (Flow* alias : flow.extras->aliases) erase(*alias);
  }
  index_.erase(flow);
  --flow.direction->pair.flows_left;
  --(flow.asleep ? sleeping_ : awake_);
  shard_.history.arena.destroy(&flow);
}

void FlowTable::erase_pairs_without_flows() {
  absl::erase_if(pairs_, [&](const auto& entry) {
    if (entry.second->flows_left != 0) return false;
    shard_.history.arena.destroy(entry.second);
    return true;
  });
}

void FlowTable::activate(Flow& flow) {
  flow.active = true;
  if (flow.asleep) {
    flow.asleep = false;
    --sleeping_;
    ++awake_;
  }
  flow.timer.unlink();
  active_.push_back(flow);
  if (flow.peer != nullptr) touch(*flow.peer);
}

FlowTable::Wait FlowTable::wait_of(const Flow& flow) {
  const auto is_unsettled = [](const Flow* each) {
    return each != nullptr && (each->loose() != nullptr || each->held() != nullptr ||
                               (each->requests != nullptr && !each->requests->at_rest()));
  };
  if (flow.retired) return stragglers;
  if (is_unsettled(&flow) || is_unsettled(flow.peer)) return retry;
  return flow.is_over() ? stragglers : next_request;
}

std::vector<Flow*> FlowTable::active() {
  std::vector<Flow*> flows;
  for (Flow& flow : active_) flows.push_back(&flow);
  return flows;
}

std::vector<Flow*> FlowTable::take_active(Tick since) {
  std::vector<Flow*> flows = active();
  active_.clear();
  for (Flow* flow : flows) {
    flow->active = false;
    flow->quiet_since = since;
    quiet_[wait_of(*flow)].push_back(*flow);
  }
  return flows;
}

Tick FlowTable::next_expiry() const {
  Tick first = INT64_MAX;
  for (std::size_t wait = 0; wait < wait_count; ++wait) {
    if (!quiet_[wait].empty())
      first = std::min(first, quiet_[wait].front().quiet_since + longest_quiet[wait]);
  }
  return first;
}

std::vector<Flow*> FlowTable::expired(Tick now) {
  std::vector<std::pair<FrameNumber, Flow*>> flows;
  for (std::size_t wait = 0; wait < wait_count; ++wait) {
    for (Flow& flow : quiet_[wait]) {
      if (now - flow.quiet_since < longest_quiet[wait]) break;
      flows.emplace_back(flow.first_frame, &flow);
    }
  }
  return in_order(std::move(flows));
}

void FlowTable::put_to_sleep(Flow& flow) {
  flow.asleep = true;
  flow.active = false;
  flow.timer.unlink();
  asleep_.push_back(flow);
  --awake_;
  ++sleeping_;
}

std::vector<Flow*> FlowTable::excess_asleep() {
  std::vector<Flow*> flows;
  for (auto flow = asleep_.begin(); sleeping_ > most_asleep + flows.size(); ++flow)
    flows.push_back(&*flow);
  return flows;
}

std::vector<Flow*> FlowTable::quietest_awake() {
  // Many go at once, so that the cost of making room is spread.
  constexpr std::size_t count = flow_limit.value / 16;
  std::vector<std::pair<FrameNumber, Flow*>> flows;
  for (Queue* queue : {&quiet_[stragglers], &quiet_[next_request], &quiet_[retry], &active_}) {
    for (auto flow = queue->begin(); flow != queue->end() && flows.size() < count; ++flow)
      flows.emplace_back(flow->first_frame, &*flow);
  }
  return in_order(std::move(flows));
}

std::vector<Flow*> FlowTable::all() {
  std::vector<std::pair<FrameNumber, Flow*>> flows;
  for (Queue* queue :
       {&asleep_, &quiet_[stragglers], &quiet_[next_request], &quiet_[retry], &active_}) {
    for (Flow& flow : *queue) flows.emplace_back(flow.first_frame, &flow);
  }
  return in_order(std::move(flows));
}

}  // namespace rdmascope
