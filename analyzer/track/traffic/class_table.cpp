#include "track/traffic/class_table.h"

#include <algorithm>

namespace rdmascope {
namespace {

// Passing these loses detail and no result.
constexpr std::size_t most_named_other_lanes = 4'096;
constexpr std::size_t most_remarkings = 4'096;
constexpr std::size_t most_bursts_per_lane = 16;
constexpr Nanos burst_gap = 20 * millisecond;

/// Appends, and drops repeats before the list would grow, so its size follows the distinct values.
template <typename List, typename Value>
void add_distinct(List& list, const Value& value) {
  if (!list.empty() && list.back() == value) return;
  if (list.size() == list.capacity()) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    list.reserve(2 * list.size());
  }
  list.push_back(value);
}

void tidy_streams(absl::InlinedVector<StreamId, 4>& streams) {
  std::sort(streams.begin(), streams.end());
  streams.erase(std::unique(streams.begin(), streams.end()), streams.end());
  if (!streams.empty() && streams.back() == no_stream) streams.pop_back();
}

}  // namespace

ClassId ClassTable::first_between(const Address& src, const Address& dst) const {
  const auto found = first_lanes_.find(std::pair{src, dst});
  return found == first_lanes_.end() ? no_class : found->second;
}

ClassId ClassTable::find(const Packet& packet, Cargo cargo) {
  const ClassMarking marking = ClassMarking::of(packet);
  const bool other = cargo == Cargo::other;
  const bool ecn_capable = !other && marking.dscp && packet.ecn() != Ecn::not_capable;
  const auto fits = [&](const ClassTraffic& lane) {
    return lane.cargo == cargo && lane.marking == marking && lane.ecn_capable == ecn_capable &&
           lane.interface == packet.interface && lane.carrier == packet.carrier;
  };
  Address src = packet.src;
  Address dst = packet.dst;
  if (recent_ != no_class) {
    const ClassTraffic& lane = lanes_[recent_];
    if (lane.src == src && lane.dst == dst && fits(lane)) return recent_;
  }
  ClassId first = first_between(src, dst);
  if (first == no_class && other && other_lanes_ >= most_named_other_lanes) {
    src = dst = {};
    first = first_between(src, dst);
  }
  std::size_t siblings = 0;
  for (ClassId id = first; id != no_class; id = links_[id].next, ++siblings) {
    if (fits(lanes_[id])) return recent_ = id;
  }
  if (lanes_.size() >= class_limit.value || siblings >= marking_limit.value) {
    ledger_.reached(siblings >= marking_limit.value ? marking_limit : class_limit, packet.moment());
    return no_class;
  }
  recent_ = lanes_.size();
  other_lanes_ += other ? 1 : 0;
  lanes_.push_back({.src = src,
                    .dst = dst,
                    .span = {packet.moment(), packet.moment()},
                    .src_mac = packet.src_mac(),
                    .dst_mac = packet.dst_mac(),
                    .ttl = packet.ttl,
                    .ip_protocol = packet.ip_protocol,
                    .interface = packet.interface,
                    .cargo = cargo,
                    .carrier = packet.carrier,
                    .marking = marking,
                    .ecn_capable = ecn_capable});
  links_.push_back({.next = first});
  first_lanes_[std::pair{src, dst}] = recent_;
  return recent_;
}

void ClassTable::enrol(ClassId id, FlowId flow, StreamId stream) {
  if (stream != no_stream) add_distinct(lanes_[id].streams, stream);
  if (flow == no_flow) return;
  Link& link = links_[id];
  if (link.first_flow == no_flow) link.first_flow = flow;
  link.more_flows |= link.first_flow != flow;
  add_distinct(members_, std::pair{id, flow});
}

void ClassTable::note_remarking(ClassId from, ClassId to, Moment moment, StreamId stream) {
  const std::pair key{std::min(from, to), std::max(from, to)};
  if (remarkings_.size() >= most_remarkings && !remarkings_.contains(key)) return;
  Remarking& remarking = remarkings_.try_emplace(key, Remarking{from, to}).first->second;
  remarking.changes.add(moment);
  add_distinct(remarking.streams, stream);
}

void ClassTable::note_bulk(ClassId id, const Packet& packet) {
  std::vector<Burst>& bursts = bursts_[id];
  if (bursts.empty() || packet.time - bursts.back().span.last.time > burst_gap) {
    if (bursts.size() == most_bursts_per_lane) {
      // The two that lie closest become one.
      const auto gap = [&](std::size_t i) {
        return bursts[i + 1].span.first.time - bursts[i].span.last.time;
      };
      std::size_t closest = 0;
      for (std::size_t i = 1; i + 1 < bursts.size(); ++i)
        closest = gap(i) < gap(closest) ? i : closest;
      bursts[closest].span.include(bursts[closest + 1].span);
      bursts[closest].bytes += bursts[closest + 1].bytes;
      bursts.erase(bursts.begin() + static_cast<std::ptrdiff_t>(closest) + 1);
    }
    bursts.push_back({id});
  }
  bursts.back().span.include(packet.moment());
  bursts.back().bytes += packet.wire_length;
}

FlowId ClassTable::sole_data_flow(const Address& src, const Address& dst) const {
  FlowId sole = no_flow;
  for (ClassId id = first_between(src, dst); id != no_class; id = links_[id].next) {
    const Link& link = links_[id];
    if (lanes_[id].cargo != Cargo::data) continue;
    if (link.more_flows || (sole != no_flow && sole != link.first_flow)) return no_flow;
    sole = link.first_flow;
  }
  return sole;
}

void ClassTable::settle(const PriorityMap& priorities, const TransportFacts& transport) {
  for (const auto& [id, flow] : members_) {
    if (flow >= transport.flows.size()) continue;
    ClassTraffic& lane = lanes_[id];
    const StreamId answers = transport.flows[flow].answers;
    const bool reads = answers < ledger_.streams.size() &&
                       ledger_.streams[answers].messages_by_verb[static_cast<int>(Verb::read)] != 0;
    if (lane.cargo == Cargo::ack || reads) add_distinct(lane.streams, answers);
  }
  for (ClassTraffic& lane : lanes_) {
    lane.priority = priorities.priority_of(lane.marking);
    tidy_streams(lane.streams);
  }
}

void ClassTable::finish(FabricFacts& facts) {
  facts.stream_priorities.resize(ledger_.streams.size());
  for (const ClassTraffic& lane : lanes_) {
    if (lane.carrier == Carrier::infiniband || lane.cargo > Cargo::ack) continue;
    for (const StreamId stream : lane.streams) {
      if (stream < ledger_.streams.size())
        facts.stream_priorities[stream] |= 1U << lane.priority.value;
    }
  }
  for (auto& entry : remarkings_) {
    tidy_streams(entry.second.streams);
    facts.remarkings.push_back(std::move(entry.second));
  }
  for (const auto& entry : bursts_) {
    facts.bursts.insert(facts.bursts.end(), entry.second.begin(), entry.second.end());
  }
  facts.lanes = std::move(lanes_);
}

}  // namespace rdmascope
