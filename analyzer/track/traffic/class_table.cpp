#include "track/traffic/class_table.h"

#include <algorithm>

#include "base/add_distinct.h"

namespace rdmascope {
namespace {

// Passing these loses detail and no result.
constexpr std::size_t most_named_other_classes = 1'024;
constexpr std::size_t most_remarkings = 1'024;
constexpr std::size_t most_bursts_per_class = 16;
constexpr Nanos burst_gap = 20 * millisecond;

}  // namespace

ClassTraffic* ClassTable::find(const Packet& packet, Cargo cargo) {
  const ClassMarking marking = ClassMarking::of(packet);
  const bool other = cargo == Cargo::other;
  const bool ecn_capable = !other && marking.dscp && packet.ecn() != Ecn::not_capable;
  const auto fits = [&](const ClassTraffic& traffic) {
    return traffic.cargo == cargo && traffic.marking == marking &&
           traffic.ecn_capable == ecn_capable && traffic.interface == packet.interface &&
           traffic.carrier == packet.carrier;
  };
  HostPair hosts{packet.src, packet.dst};
  if (recent_ != nullptr && recent_->src == packet.src && recent_->dst == packet.dst &&
      fits(*recent_))
    return recent_;
  auto known = by_hosts_.find(hosts);
  if (known == by_hosts_.end() && other && other_classes_ >= most_named_other_classes)
    known = by_hosts_.find(hosts = {});
  if (known != by_hosts_.end()) {
    for (ClassTraffic* traffic : known->second) {
      if (fits(*traffic)) return recent_ = traffic;
    }
  }
  const bool too_varied = known != by_hosts_.end() && known->second.size() >= marking_limit.value;
  if (too_varied || classes_.size() >= class_limit.value) {
    output_.reached(too_varied ? marking_limit : class_limit, packet.moment());
    return nullptr;
  }
  other_classes_ += other ? 1 : 0;
  classes_.push_back({.src = hosts.first,
                      .dst = hosts.second,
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
  output_.open_class(classes_.back());
  return recent_ = by_hosts_[hosts].emplace_back(&classes_.back());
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
    if (bursts.size() == most_bursts_per_class) {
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

void ClassTable::describe(FabricFacts& facts) const {
  for (const ClassTraffic& traffic : classes_) facts.classes[traffic.id] = traffic;
  for (const auto& entry : remarkings_) facts.remarkings.push_back(entry.second);
  for (const auto& entry : bursts_)
    facts.bursts.insert(facts.bursts.end(), entry.second.begin(), entry.second.end());
}

void ClassTable::clear() {
  classes_.clear();
  by_hosts_.clear();
  recent_ = nullptr;
  other_classes_ = 0;
  remarkings_.clear();
  bursts_.clear();
}

}  // namespace rdmascope
