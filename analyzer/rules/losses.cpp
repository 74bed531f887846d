#include "rules/losses.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rdmascope {

std::map<HostPair, PairLosses> losses_by_hosts(const Facts& facts,
                                               std::initializer_list<LossCause> kinds) {
  std::map<HostPair, PairLosses> groups;
  for (const StreamLosses& lossy : facts.transport.losses) {
    const Stream& stream = facts.streams[lossy.stream];
    for (const LossCause kind : kinds) {
      const auto tally = lossy.by_cause.find(kind);
      if (tally == lossy.by_cause.end()) continue;
      PairLosses& group = groups[{stream.src, stream.dst}];
      group.src = stream.src;
      group.dst = stream.dst;
      if (group.streams.empty() || group.streams.back() != stream.id)
        group.streams.push_back(stream.id);
      group.by_kind[kind].add(tally->second);
      group.total.add(tally->second);
    }
  }
  return groups;
}

Finding finding_about(const PairLosses& losses, const Verdicts& out) {
  Finding finding = out.about(losses.src, losses.dst, losses.streams);
  finding.cite(losses.total.events);
  finding.episodes = losses.total.episodes;
  finding.time_lost = losses.total.time_lost;
  return finding;
}

std::vector<StallGroup> stall_groups(const Facts& facts, bool recovered, double least_streams) {
  std::vector<const Stall*> stalls;
  for (const Stall& stall : facts.transport.stalls) stalls.push_back(&stall);
  for (const Stall& stall : facts.transport.brief_stalls) {
    if (stall.streams_to_peer >= least_streams) stalls.push_back(&stall);
  }
  std::stable_sort(stalls.begin(), stalls.end(), [](const Stall* a, const Stall* b) {
    return a->span.first.frame < b->span.first.frame;
  });
  std::vector<StallGroup> groups;
  std::map<HostPair, std::size_t> latest;
  for (const Stall* each : stalls) {
    const Stall& stall = *each;
    if (stall.recovered != recovered) continue;
    const Stream& stream = facts.streams[stall.stream];
    const auto [entry, is_first] = latest.try_emplace({stream.src, stream.dst}, groups.size());
    if (is_first || (recovered && stall.span.first.time > groups[entry->second].span.last.time)) {
      entry->second = groups.size();
      groups.push_back({.src = stream.src, .dst = stream.dst, .worst = &stall});
    }
    StallGroup& group = groups[entry->second];
    group.stalls.push_back(&stall);
    group.span.include(stall.span);
    group.resent_packets += stall.resent_packets;
    group.packets_waiting += stall.packets_waiting;
    if (stall.retries.count > group.worst->retries.count) group.worst = &stall;
  }
  return groups;
}

Finding finding_about(const StallGroup& group, const Verdicts& out) {
  std::vector<StreamId> streams;
  streams.reserve(group.stalls.size());
  for (const Stall* stall : group.stalls) streams.push_back(stall->stream);
  Finding finding = out.about(group.src, group.dst, std::move(streams));
  finding.cite(group.worst->retries);
  finding.span.include(group.span);
  finding.time_lost = group.span.duration();
  finding.evidence = {{"psn", group.worst->psn},
                      {"retries", group.worst->retries.count},
                      {"retry_interval_s", to_seconds(group.worst->interval)},
                      {"timeout_exponent", implied_timeout_exponent(group.worst->interval)},
                      {"packets_waiting", group.packets_waiting},
                      {"retransmitted_packets", group.resent_packets}};
  return finding;
}

bool only_large_packets_fail(const Facts& facts, const StallGroup& group) {
  // A standard Ethernet link carries this much payload, so nothing smaller is stopped by its size.
  constexpr std::uint32_t always_fits = 1024;
  const std::uint32_t passes =
      facts.transport.host_pairs.at({group.src, group.dst}).largest_answered;
  const auto too_large = [&](const Stall* stall) {
    return stall->stuck_size > std::max(std::bit_ceil(passes), always_fits);
  };
  return passes != 0 && std::all_of(group.stalls.begin(), group.stalls.end(), too_large);
}

int implied_timeout_exponent(Nanos wait) {
  // A timer may have been started a little before the packet that it ends up resending.
  constexpr double allowance = 1.2;
  return static_cast<int>(std::log2(std::max(static_cast<double>(wait) * allowance / 4096, 1.0)));
}

bool sees_any_feedback(const Facts& facts) {
  bool any_reliable = false;
  for (const Stream& stream : facts.streams) {
    if (stream.transport != Transport::rc && stream.transport != Transport::xrc) continue;
    if (stream.response_packets != 0 || stream.ambiguous) return true;
    any_reliable = true;
  }
  return !any_reliable;
}

}  // namespace rdmascope
