#include "rules/losses.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// How much of the traffic from one host to another the capture holds.
struct PairView {
  std::uint64_t seen = 0;
  std::uint64_t missing = 0;
  std::uint64_t naks = 0;

  double missing_share() const {
    return static_cast<double>(missing) / static_cast<double>(seen + missing + 1);
  }
  bool partial() const { return missing >= 32 && missing_share() > 0.1; }
  /// Whether the capture's gaps alone could have hidden that many originals out of `losses`.
  bool could_hide(std::uint64_t originals, std::uint64_t losses) const {
    const double expected = missing_share() * static_cast<double>(losses);
    return static_cast<double>(originals) <=
           expected + 3 * std::sqrt(expected * (1 - missing_share()));
  }
};

std::map<HostPair, PairView> views_of_lossy_streams(const Facts& facts) {
  std::map<HostPair, PairView> views;
  for (const StreamLosses& lossy : facts.transport.losses) {
    const Stream& stream = facts.streams[lossy.stream];
    PairView& view = views[{stream.src, stream.dst}];
    view.seen += stream.data_packets;
    view.missing += lossy.capture_missed.count + lossy.undetermined.count;
    view.naks += stream.naks;
  }
  return views;
}

void move_losses(PairLosses& from, LossCause kind, PairLosses& to, LossCause as) {
  const auto node = from.by_kind.extract(kind);
  if (!node.empty()) to.by_kind[as].add(node.mapped());
}

void sum_up(PairLosses& losses) {
  losses.total = {};
  for (const auto& [kind, tally] : losses.by_kind) losses.total.add(tally);
}

}  // namespace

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

std::map<HostPair, WeighedLosses> weigh_losses(const Facts& facts) {
  auto views = views_of_lossy_streams(facts);
  auto others = losses_by_hosts(facts, {LossCause::reordered, LossCause::timeout_data_lost});
  std::map<HostPair, WeighedLosses> all;
  for (auto& [hosts, losses] :
       losses_by_hosts(facts, {LossCause::lost_before_tap, LossCause::lost_after_tap,
                               LossCause::corrupted, LossCause::response_lost_before_tap,
                               LossCause::response_lost_after_tap, LossCause::lost_somewhere})) {
    WeighedLosses& weighed = all[hosts];
    PairLosses& lost = weighed.lost = std::move(losses);
    PairLosses& doubtful = weighed.like_reordering = {lost.src, lost.dst, lost.streams};
    const PairView& view = views[hosts];
    const std::uint64_t events = lost.total.events.count;
    const std::uint64_t late = others[hosts].count(LossCause::reordered);
    // Where packets are really lost, some loss sooner or later needs the timer.
    const bool needed_timer = others[hosts].count(LossCause::timeout_data_lost) != 0;
    // Only a small share of late packets can be proven so, and fewer still from one of many paths.
    const bool often_late = view.partial() ? 50 * late >= events : late >= 3 && 20 * late >= events;
    if (!needed_timer && late != 0 && often_late) {
      for (const LossCause kind : {LossCause::lost_after_tap, LossCause::lost_somewhere})
        move_losses(lost, kind, doubtful, kind);
      // A tap that sees everything else would have seen a late original too.
      if (view.partial())
        move_losses(lost, LossCause::lost_before_tap, doubtful, LossCause::lost_somewhere);
    }
    weighed.glimpsed =
        view.partial() && view.naks == 0 && !needed_timer &&
        lost.count(LossCause::lost_before_tap) + lost.count(LossCause::lost_somewhere) == events;
    for (const LossCause kind : {LossCause::lost_before_tap, LossCause::response_lost_before_tap}) {
      if (lost.count(kind) == 0 || !view.could_hide(lost.count(kind), events)) continue;
      move_losses(lost, kind, lost, LossCause::lost_somewhere);
      weighed.side_hidden = true;
    }
    sum_up(lost);
    sum_up(doubtful);
  }
  return all;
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
  const std::optional<int> exponent = timeout_exponent_of(
      group.worst->shortest_wait, group.worst->longest_wait, group.worst->retries.count);
  finding.evidence = {{"psn", group.worst->psn},
                      {"retries", group.worst->retries.count},
                      {"retry_interval_s", to_seconds(group.worst->interval)},
                      {"timeout_exponent", exponent ? Json(*exponent) : Json()},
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

std::optional<int> timeout_exponent_of(Nanos shortest_wait, Nanos longest_wait,
                                       std::uint64_t waits) {
  // A timer may start a little before the packet that it resends, and fire a little late. But two
  // in five of all lengths lie within 15% of some timeout, so a wait or two must come closer.
  const double allowance = waits > 2 ? 1.15 : 1.05;
  for (int exponent = 1; exponent <= 31; ++exponent) {
    const auto timeout = static_cast<double>(timeout_of_exponent(exponent));
    if (static_cast<double>(shortest_wait) * allowance >= timeout &&
        static_cast<double>(longest_wait) <= timeout * allowance) {
      return exponent;
    }
  }
  return std::nullopt;
}

std::string retry_rhythm(const Stall& stall) {
  if (stall.longest_wait - stall.shortest_wait <= stall.interval / 2)
    return "every " + human_duration(stall.interval);
  return fmt::format("after waits of {} to {}", human_duration(stall.shortest_wait),
                     human_duration(stall.longest_wait));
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
