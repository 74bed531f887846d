#include "analysis/hosts/host_survey.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>

#include "model/counted/multipath_facts.h"
#include "model/counted/sflow_facts.h"

namespace rdmascope {
namespace {

void add_one_way(OneWayTraffic& sum, const OneWayTraffic& more) {
  sum.packets += more.packets;
  sum.bytes += more.bytes;
  sum.marked_packets += more.marked_packets;
  sum.cnps += more.cnps;
  sum.span.include(more.span);
  sum.estimated = sum.estimated || more.estimated;
}

void add_requester_waits(RequesterWaits& sum, const RequesterWaits& more) {
  sum.streams += more.streams;
  sum.retransmitted_packets += more.retransmitted_packets;
  sum.naks += more.naks;
  for (const auto wait : {&RequesterWaits::nak_recovery, &RequesterWaits::timeout,
                          &RequesterWaits::rnr_wait, &RequesterWaits::paused})
    add_time(sum.*wait, more.*wait);
}

bool pair_comes_first(const PairTraffic& a, const PairTraffic& b) {
  return std::tie(a.src, a.dst) < std::tie(b.src, b.dst);
}

}  // namespace

std::vector<PairTraffic> traffic_by_pair(const Facts& facts) {
  std::vector<PairTraffic> pairs;
  absl::flat_hash_map<HostPair, std::size_t> places;
  const auto row = [&](const Address& src, const Address& dst) -> PairTraffic& {
    const auto [place, is_new] = places.try_emplace({src, dst}, pairs.size());
    if (is_new) pairs.push_back({.src = src, .dst = dst});
    return pairs[place->second];
  };
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo == Cargo::other || traffic.packets == 0 || !traffic.src.is_set()) continue;
    add_one_way(row(traffic.src, traffic.dst).sent,
                {traffic.packets, traffic.bytes, traffic.marked,
                 traffic.cargo == Cargo::cnp ? traffic.packets : 0, traffic.span});
  }
  for (const Stream& stream : facts.streams) {
    const TimeSpent& spent = stream.time_spent;
    add_requester_waits(row(stream.src, stream.dst).waits,
                        {1, stream.retransmitted_packets, stream.naks, spent.nak_recovery,
                         spent.timeout, spent.rnr_wait, spent.paused});
  }
  if (const auto* multipath = facts.find<MultipathFacts>()) {
    for (const auto& [key, traffic] : multipath->pairs) {
      if (traffic.data.packets + traffic.control.packets == 0) continue;
      PairTraffic& pair = row(key.first.first, key.first.second);
      add_one_way(pair.sent, traffic.data);
      add_one_way(pair.sent, traffic.control);
      add_requester_waits(pair.waits,
                          {.retransmitted_packets = traffic.resent, .naks = traffic.nacks});
    }
  }
  if (const auto* sflow = facts.find<SflowFacts>()) {
    for (const auto& [hosts, estimate] : sflow->pairs) {
      // Packets that were captured themselves would count twice.
      OneWayTraffic& sent = row(hosts.first, hosts.second).sent;
      if (sent.packets == 0)
        sent = {estimate.packets, estimate.bytes, estimate.marked,
                estimate.cnps,    estimate.span,  true};
    }
  }
  std::sort(pairs.begin(), pairs.end(), pair_comes_first);
  return pairs;
}

std::vector<HostTraffic> traffic_by_host(std::span<const PairTraffic> pairs) {
  // The hosts are counted first, since a growing list of many would take three times the memory.
  absl::flat_hash_map<Address, std::size_t> places;
  for (const PairTraffic& pair : pairs) {
    for (const Address& address : {pair.src, pair.dst}) places.try_emplace(address, places.size());
  }
  std::vector<HostTraffic> hosts(places.size());
  for (const auto& [address, place] : places) hosts[place].address = address;
  const auto row = [&](const Address& address) -> HostTraffic& { return hosts[places[address]]; };
  for (const PairTraffic& pair : pairs) {
    add_one_way(row(pair.src).sent, pair.sent);
    add_requester_waits(row(pair.src).waits, pair.waits);
    add_one_way(row(pair.dst).received, pair.sent);
    const bool counted_from_other_end =
        pair.dst < pair.src &&
        std::binary_search(pairs.begin(), pairs.end(),
                           PairTraffic{.src = pair.dst, .dst = pair.src}, pair_comes_first);
    if (counted_from_other_end) continue;
    ++row(pair.src).peers;
    if (pair.dst != pair.src) ++row(pair.dst).peers;
  }
  std::sort(hosts.begin(), hosts.end(),
            [](const HostTraffic& a, const HostTraffic& b) { return a.address < b.address; });
  return hosts;
}

}  // namespace rdmascope
