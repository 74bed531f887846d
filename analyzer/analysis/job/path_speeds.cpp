#include "analysis/job/path_speeds.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

/// Well short of 2, so that a link at half speed shows even where latency is much of the time.
constexpr double slow_ratio = 1.5;
/// A path that crosses more switches than its peers takes this much longer, and is not slow.
constexpr Nanos further_hops = 10 * microsecond;

std::map<HostPair, Path> paths_of(const std::vector<Flight>& flights) {
  std::map<HostPair, Path> paths;
  std::map<Path::Sum*, std::vector<const Flight*>> alike;
  const Link* link = nullptr;
  Path* path = nullptr;
  for (const Flight& flight : flights) {
    if (std::exchange(link, flight.link) != flight.link) {
      path = &paths[link->paths[0]];
      path->from = link->from;
      path->to = link->to;
      path->vantage = link->vantage;
      path->resent += link->resent;
    }
    Path::Sum& sum = path->by_size[flight.size_class()];
    sum = {sum.service + flight.service, sum.count + 1};
    alike[&sum].push_back(&flight);
    if (path->worst == nullptr || flight.service > path->worst->service) path->worst = &flight;
    path->least_tail = std::min(path->least_tail, flight.tail());
    path->span.include(flight.transfer->data);
  }
  for (const auto& [sum, own] : alike) {
    std::vector<double> times(own.size());
    std::ranges::transform(own, times.begin(), &Flight::length);
    sum->median = quantile(times, 0.5);
    sum->best = quantile(times, 0.05);
    std::ranges::transform(own, times.begin(), &Flight::spread);
    sum->spread = quantile(std::move(times), 0.05);
  }
  return paths;
}

/// What one transfer usually takes, by its size and by where it is seen from.
using Norms = std::map<std::pair<int, Vantage>, Path::Sum>;

Norms norms_of(const std::map<HostPair, Path>& paths, Shape shape, double share) {
  struct Samples {
    std::vector<double> means;
    std::vector<double> bests;
    std::vector<double> spreads;
  };
  std::map<Norms::key_type, Samples> samples;
  for (const auto& [hosts, path] : paths) {
    for (const Vantage vantage : {Vantage::receiver, Vantage::between, Vantage::sender}) {
      for (const auto& [size, sum] : path.by_size) {
        // A receiver's capture misses the queue before it, and would make other paths look slow. A
        // ring has no such queue, and only the first of several packets goes untimed.
        constexpr int size_of_two_packets = std::bit_width(8192U);
        if (vantage > path.vantage && (shape != Shape::ring || size < size_of_two_packets))
          continue;
        const double scale = vantage > path.vantage ? 2 : 1;
        auto& [means, bests, spreads] = samples[{size, vantage}];
        means.push_back(scale * sum.service / sum.count);
        bests.push_back(scale * sum.best);
        spreads.push_back(sum.spread);
      }
    }
  }
  Norms norms;
  for (const auto& [key, own] : samples) {
    if (own.means.size() < 2) continue;
    norms[key] = {.service = quantile(own.means, share),
                  .count = 1,
                  .best = quantile(own.bests, share),
                  .spread = quantile(own.spreads, share)};
  }
  return norms;
}

std::vector<Path> compare_paths(const Job& job, const std::vector<Flight>& flights,
                                Nanos least_excess) {
  std::map<HostPair, Path> by_hosts = paths_of(flights);
  // One slow host can spoil half the paths of a small job, and most of a small tree's.
  const bool is_small_tree =
      job.shape == Shape::tree && job.members.size() < 8 && job.is_wholly_in_view();
  const Norms norms = norms_of(by_hosts, job.shape, is_small_tree ? 0.15 : 1.0 / 3);
  std::vector<Path> paths;
  paths.reserve(by_hosts.size());
  for (auto& entry : by_hosts) {
    Path& each = entry.second;
    double best = 0;
    double median = 0;
    double usual_best = 0;
    double spread = 0;
    double usual_spread = 0;
    for (const auto& [size, sum] : each.by_size) {
      const auto norm = norms.find({size, each.vantage});
      if (norm == norms.end()) continue;
      each.own = {each.own.service + sum.service, each.own.count + sum.count};
      each.expected += norm->second.service * sum.count;
      best += sum.best * sum.count;
      median += sum.median * sum.count;
      usual_best += norm->second.best * sum.count;
      spread += sum.spread * sum.count;
      usual_spread += norm->second.spread * sum.count;
    }
    if (each.own.count < 3) continue;
    // One stall is for the transport's rules to report, and makes no slow link.
    const double recurring =
        each.own.service - each.worst->service + each.expected / each.own.count;
    // Traffic that is out of view may share a port with this path, and slows some of it.
    const bool sees_ports = job.members[each.from].in_view && job.members[each.to].in_view;
    const bool is_constant =
        best >= (sees_ports || job.shape == Shape::ring ? slow_ratio : 2.5) * usual_best;
    const bool is_gross =
        sees_ports && recurring >= 3.5 * each.expected && median >= slow_ratio * usual_best;
    each.drawn_out = spread >= slow_ratio * usual_spread + each.own.count * microsecond;
    const auto is_beyond = [&](double excess, Nanos latency) {
      return each.drawn_out || excess >= each.own.count * static_cast<double>(latency);
    };
    each.slow = recurring >= slow_ratio * each.expected &&
                is_beyond(recurring - each.expected, least_excess) &&
                (is_constant || is_gross || each.resent >= 3);
    // A long delay hides behind transfers that overlap, but not in the quickest of them.
    each.best_ratio = best / std::max(usual_best, 1.0);
    each.delayed = best >= 3 * usual_best && recurring > each.expected &&
                   best - usual_best >= 4 * each.own.count * static_cast<double>(least_excess);
    each.sluggish = is_constant && recurring >= 1.25 * each.expected &&
                    is_beyond(best - usual_best, std::max(least_excess / 2, 2 * further_hops));
    paths.push_back(std::move(each));
  }
  return paths;
}

/// Where the queues of an all-to-all make many paths somewhat slow, a slow one must outdo them.
void allow_for_queues(const Job& job, std::vector<Path>& paths) {
  if (job.shape != Shape::all_to_all) return;
  const auto ratio = [](const Path& path) { return path.own.service / path.expected; };
  std::vector<double> ratios(paths.size());
  std::ranges::transform(paths, ratios.begin(), ratio);
  // Of the paths, two in every so many belong to each member.
  const auto in_view = static_cast<double>(std::ranges::count_if(job.members, &Member::in_view));
  const double queueing =
      quantile(std::move(ratios), std::max(1.0 / 3, 1 - 3 / std::max(in_view, 1.0)));
  if (queueing < 1.15) return;
  for (Path& path : paths) {
    if (ratio(path) >= slow_ratio * queueing) continue;
    path.slow = path.sluggish = path.delayed = false;
  }
}

/// A delay lengthens the round trip both ways. A queue at one port, which looks the same, does not.
void confirm_delays(std::vector<Path>& paths) {
  std::set<std::pair<MemberId, MemberId>> prompt;
  for (const Path& path : paths) {
    if (path.best_ratio < slow_ratio) prompt.emplace(path.from, path.to);
  }
  for (Path& path : paths) path.slow |= path.delayed && !prompt.contains({path.to, path.from});
}

/// Several senders may queue at a receiver's port, and those that were not captured cannot be
/// allowed for. Its link is not slow if the way back is prompt, or if the queue spares another path
/// to it.
void excuse_queues(const Job& job, std::vector<Path>& paths) {
  struct Inflow {
    std::set<MemberId> senders;
    std::set<MemberId> slow_senders;
    bool has_fast = false;
    bool has_unseen = false;
  };
  std::map<MemberId, Inflow> inflows;
  std::set<std::pair<MemberId, MemberId>> prompt;
  std::map<MemberId, std::set<MemberId>> slow_receivers;
  std::set<MemberId> prompt_senders;
  for (const Path& path : paths) {
    Inflow& inflow = inflows[path.to];
    inflow.senders.insert(path.from);
    if (path.slow) inflow.slow_senders.insert(path.from);
    if (path.slow) slow_receivers[path.from].insert(path.to);
    inflow.has_unseen |= path.vantage == Vantage::receiver || !job.members[path.to].in_view;
    if (path.best_ratio >= 1.25) continue;
    inflow.has_fast = true;
    prompt_senders.insert(path.from);
    prompt.emplace(path.from, path.to);
  }
  for (Path& path : paths) {
    // No receiver's queue explains a sender that is slow to several, and prompt to none.
    if (job.members[path.from].in_view && slow_receivers[path.from].size() > 1 &&
        !prompt_senders.contains(path.from))
      continue;
    const Inflow& inflow = inflows[path.to];
    const bool spares_another =
        !job.members[path.to].in_view && inflow.slow_senders.size() > 1 && inflow.has_fast;
    const bool may_queue =
        inflow.has_unseen || (inflow.senders.size() > 1 && path.own.service < 2.75 * path.expected);
    const bool is_one_way = path.vantage != Vantage::receiver && path.resent < 3 &&
                            prompt.contains({path.to, path.from});
    path.slow &= !spares_another && !(may_queue && is_one_way);
  }
}

/// Data crosses a very slow path in bursts, which then queue on the paths that lead on from it.
void excuse_bursts(std::vector<Path>& paths) {
  const auto is_very_slow = [](const Path& path) { return path.slow && path.best_ratio >= 3; };
  if (std::ranges::none_of(paths, is_very_slow)) return;
  for (Path& path : paths) path.slow &= path.best_ratio >= 1.25 || path.resent >= 3;
}

/// A member's own link slows what it sends and what it receives, and two paths prove more than one.
void confirm_by_both_ways(std::vector<Path>& paths) {
  std::map<MemberId, std::set<MemberId>> senders;
  std::map<MemberId, std::set<MemberId>> receivers;
  for (const Path& path : paths) {
    if (!path.slow && !path.sluggish) continue;
    senders[path.to].insert(path.from);
    receivers[path.from].insert(path.to);
  }
  for (Path& path : paths) {
    path.slow |= path.sluggish && (senders[path.from].size() > senders[path.from].count(path.to) ||
                                   receivers[path.to].size() > receivers[path.to].count(path.from));
  }
}

}  // namespace

std::vector<Path> judge_paths(const Job& job, const std::vector<Flight>& flights,
                              Nanos round_trip) {
  std::vector<Path> paths = compare_paths(job, flights, std::max(round_trip / 2, further_hops));
  allow_for_queues(job, paths);
  confirm_delays(paths);
  confirm_by_both_ways(paths);
  excuse_queues(job, paths);
  excuse_bursts(paths);
  return paths;
}

}  // namespace rdmascope::job
