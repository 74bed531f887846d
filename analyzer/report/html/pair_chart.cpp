#include "report/html/pair_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/html/chart_data.h"

namespace rdmascope {
namespace {

enum class LostPacket : std::uint8_t { none, request, response };

LostPacket packet_lost_in(LossCause cause) {
  switch (cause) {
    case LossCause::reordered:
    case LossCause::receiver_not_ready:
    case LossCause::timeout_nothing_lost:
      return LostPacket::none;
    case LossCause::response_lost_before_tap:
    case LossCause::response_lost_after_tap:
    case LossCause::timeout_ack_lost:
      return LostPacket::response;
    default:
      return LostPacket::request;
  }
}

void add_pair_losses(const Facts& facts, PairSums& pairs) {
  for (const StreamLosses& losses : facts.transport.losses) {
    const Stream& stream = facts.streams[losses.stream];
    for (const auto& [cause, tally] : losses.by_cause) {
      const LostPacket lost = packet_lost_in(cause);
      if (lost == LostPacket::request) pairs[{stream.src, stream.dst}].losses += tally.events.count;
      if (lost == LostPacket::response)
        pairs[{stream.dst, stream.src}].losses += tally.events.count;
    }
  }
  for (const IwarpConnectionFacts& connection : facts.iwarp.connections) {
    for (std::size_t from = 0; from < 2; ++from) {
      const IwarpSide& side = connection.sides[from];
      pairs[{side.host, connection.sides[1 - from].host}].losses +=
          side.tcp.resends.count - side.tcp.already_received;
    }
  }
}

/// Those with the most loss, then the most waiting, then the most bytes.
std::vector<Address> worst_hosts(const PairSums& pairs) {
  using Weight = std::tuple<std::uint64_t, Nanos, std::uint64_t>;
  std::map<Address, Weight> weights;
  for (const auto& [ends, sum] : pairs) {
    for (const Address& host : {ends.first, ends.second}) {
      auto& [losses, waiting, bytes] = weights[host];
      losses += sum.losses;
      add_time(waiting, sum.waiting);
      bytes += sum.data_bytes;
    }
  }
  std::vector<Address> hosts;
  hosts.reserve(weights.size());
  for (const auto& entry : weights) hosts.push_back(entry.first);
  std::stable_sort(hosts.begin(), hosts.end(),
                   [&](const Address& a, const Address& b) { return weights[a] > weights[b]; });
  return hosts;
}

}  // namespace

PairSums sum_by_pair(const Facts& facts) {
  PairSums pairs;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (traffic.cargo != Cargo::data && traffic.cargo != Cargo::ack) continue;
    PairSum& sum = pairs[{traffic.src, traffic.dst}];
    sum.packets += traffic.packets;
    sum.data_bytes += traffic.cargo == Cargo::data ? traffic.bytes : 0;
  }
  for (const Stream& stream : facts.streams) {
    const bool pulls = 2 * stream.messages_by_verb[static_cast<int>(Verb::read)] > stream.messages;
    PairSum& sum =
        pairs[pulls ? HostPair{stream.dst, stream.src} : HostPair{stream.src, stream.dst}];
    add_time(sum.waiting, stream.time_spent.lost());
    add_time(sum.waiting, stream.time_spent.paused);
    add_time(sum.time, stream.span.duration());
  }
  add_pair_losses(facts, pairs);
  std::erase_if(pairs, [](const auto& pair) {
    return pair.second.data_bytes == 0 && pair.second.losses == 0 && pair.second.waiting == 0;
  });
  return pairs;
}

Json pair_chart(const PairSums& pairs, const CaptureReport& capture, std::size_t sharers) {
  const std::size_t most_hosts = sharers == 1 ? 128 : sharers <= 4 ? 64 : 32;
  std::vector<Address> hosts = worst_hosts(pairs);
  std::set<Address> blamed;
  for (const Finding& finding : capture.findings) {
    if (finding.culprit && capture.fails(finding, Severity::warning))
      blamed.insert(finding.culprit->hosts.begin(), finding.culprit->hosts.end());
  }
  std::stable_partition(hosts.begin(), hosts.end(),
                        [&](const Address& host) { return blamed.contains(host); });
  std::string note =
      "A host with a bad link shows as a stripe: a row if it sends, a column if it receives. Bytes "
      "include headers and resends. Waiting is for pauses, resends and unready receivers.";
  if (!blamed.empty()) note += " Hosts that a finding blames are in red.";
  if (hosts.size() > most_hosts) {
    note += fmt::format(" These are the {} worst and busiest of {}.", most_hosts,
                        counted(hosts.size(), "host"));
    hosts.resize(most_hosts);
  }
  std::sort(hosts.begin(), hosts.end());
  NumberColumns columns{7};
  for (const auto& [ends, sum] : pairs) {
    const auto src = std::lower_bound(hosts.begin(), hosts.end(), ends.first);
    const auto dst = std::lower_bound(hosts.begin(), hosts.end(), ends.second);
    if (src == hosts.end() || dst == hosts.end() || *src != ends.first || *dst != ends.second)
      continue;
    columns.add_row(src - hosts.begin(), dst - hosts.begin(), sum.data_bytes, sum.packets,
                    sum.losses, sum.waiting, sum.time);
  }
  Json labels = hosts_json(hosts, capture.names);
  for (std::size_t index = 0; index < hosts.size(); ++index)
    labels[index].push_back(blamed.contains(hosts[index]));
  return {{"hosts", std::move(labels)}, {"columns", columns.differences()}, {"note", note}};
}

}  // namespace rdmascope
