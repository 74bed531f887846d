// Lays slow paths to the link of one member, or else to both their ends.
#include <algorithm>
#include <map>
#include <set>

#include "analysis/job/path_speeds.h"
#include "analysis/job/quantile.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

Straggler slow_link(std::vector<MemberId> members, const std::vector<const Path*>& paths) {
  Straggler found;
  found.kind = Straggler::Kind::slow_link;
  found.members = std::move(members);

  double service = 0;
  double expected = 0;
  // The two directions of a link lose their time side by side.
  double excess[2] = {};
  for (const Path* path : paths) {
    excess[path->from == found.members[0] ? 0 : 1] += path->own.service - path->expected;
    found.out_of = std::max(found.out_of, path->worst->link->job_time);
    service += path->own.service;
    expected += path->expected;
    found.times += static_cast<std::uint64_t>(path->own.count);
    cite(found, *path->worst->link, *path->worst->transfer);
    found.span.include(path->span);
  }
  found.cost = std::min(static_cast<Nanos>(std::max(excess[0], excess[1])), found.out_of);
  found.usual = static_cast<Nanos>(service / static_cast<double>(found.times));
  found.peers = static_cast<Nanos>(expected / static_cast<double>(found.times));
  return found;
}

/// How one member's paths fare, out of it and into it.
struct Port {
  std::size_t slow[2] = {};
  std::size_t all[2] = {};
  std::set<MemberId> fast_peers[2];
  std::set<MemberId> slow_peers;

  bool is_fast_with_others(int side, MemberId peer) const {
    return fast_peers[side].size() > fast_peers[side].count(peer);
  }
  bool is_mostly_slow() const { return 2 * slow[0] > all[0] || 2 * slow[1] > all[1]; }
};

/// Whether a path loses its time between a mirror and its receiver, and what that receiver sends is
/// somewhat slow too. A mirror cannot time a lone packet on its sender's link.
bool is_slow_past_mirror(const Job& job, const Path& slow, const std::vector<Path>& paths) {
  if (slow.vantage != Vantage::between || !job.members[slow.from].in_view || job.members.size() < 3)
    return false;
  std::vector<Nanos> tails(paths.size());
  std::ranges::transform(paths, tails.begin(), &Path::least_tail);
  const auto excess = static_cast<double>(slow.least_tail - quantile(std::move(tails), 0.5));
  const auto agrees = [&](const Path& path) {
    return path.from == slow.to && path.to != slow.from && path.best_ratio >= 1.1;
  };
  return 2 * excess * slow.own.count > slow.own.service - slow.expected &&
         std::ranges::any_of(paths, agrees);
}

/// The queue at a port that is out of view cannot be seen. A tree's node has up to three peers to
/// fill it. In an all-to-all it may be of any length, but spreads no packets that the member sends.
void doubt_unseen_ports(const Job& job, const std::vector<Path>& paths,
                        std::vector<Straggler>& found) {
  if (std::ranges::any_of(paths, [](const Path& path) { return path.slow && path.resent >= 3; }))
    return;
  const auto is_in_view = [&](MemberId id) { return job.members[id].in_view; };
  const auto may_be_queue = [&](const Straggler& each) {
    if (job.shape == Shape::tree) return each.usual < 5 * each.peers;
    const auto is_slow_from = [&](const Path& path) {
      return path.from == each.members[0] && path.drawn_out;
    };
    return job.shape == Shape::all_to_all && std::ranges::none_of(paths, is_slow_from);
  };
  for (Straggler& each : found) {
    if (std::ranges::all_of(each.members, is_in_view) || !may_be_queue(each)) continue;
    each.kind = Straggler::Kind::link_out_of_view;
    std::erase_if(each.members, is_in_view);
  }
}

std::vector<Straggler> locate(const Job& job, const std::vector<Path>& paths) {
  std::map<MemberId, Port> ports;
  std::vector<const Path*> left;
  // Where most paths in view are slow, the usual is slow too, and only the quickest shows that.
  std::map<Vantage, std::vector<double>> ratios;
  for (const Path& path : paths) ratios[path.vantage].push_back(path.best_ratio);
  std::map<Vantage, double> quickest;
  for (auto& [vantage, own] : ratios)
    quickest[vantage] = std::min(quantile(std::move(own), 0.2), 1.0);
  for (const Path& path : paths) {
    for (const int side : {0, 1}) {
      Port& port = ports[side == 0 ? path.from : path.to];
      ++port.all[side];
      const MemberId peer = side == 0 ? path.to : path.from;
      if (!path.slow && path.best_ratio < 2 * quickest[path.vantage])
        port.fast_peers[side].insert(peer);
      port.slow[side] += path.slow ? 1 : 0;
      if (path.slow) port.slow_peers.insert(peer);
    }
    if (path.slow) left.push_back(&path);
  }
  std::vector<Straggler> found;
  const auto take = [&](const std::vector<MemberId>& members, auto is_its) {
    const auto rest = std::stable_partition(left.begin(), left.end(), is_its);
    if (rest != left.begin()) found.push_back(slow_link(members, {left.begin(), rest}));
    left.erase(left.begin(), rest);
  };
  // A member that is slow with several peers has the slow link itself.
  std::vector<std::pair<std::size_t, MemberId>> hubs;
  for (const auto& [member, port] : ports) {
    // Peers that are out of view may be the NICs of one host.
    const bool may_be_one_peer =
        !(port.fast_peers[0].empty() && port.fast_peers[1].empty()) &&
        std::ranges::none_of(port.slow_peers, [&](MemberId id) { return job.members[id].in_view; });
    if (port.slow_peers.size() > 1 && port.is_mostly_slow() && !may_be_one_peer)
      hubs.emplace_back(port.slow_peers.size(), member);
  }
  std::ranges::sort(hubs, std::greater{});
  for (const auto& [peers, member] : hubs) {
    const auto touches = [id = member](const Path* path) {
      return path->from == id || path->to == id;
    };
    std::set<MemberId> ends;
    for (const Path* path : left) {
      if (touches(path)) ends.insert({path->from, path->to});
    }
    if (ends.size() > 2) take({member}, touches);
  }
  // Queues make single paths slow between ports that have other peers, the more so in an all-to-all
  // whose senders are out of view.
  std::erase_if(left, [&](const Path* path) {
    const bool sees_ports = job.members[path->from].in_view && job.members[path->to].in_view;
    const bool is_all_to_all = job.shape == Shape::all_to_all;
    const bool are_shared = is_all_to_all || (ports[path->from].is_fast_with_others(0, path->to) &&
                                              ports[path->to].is_fast_with_others(1, path->from));
    // An all-to-all sends in the same order each time, so one path may always meet the queue.
    const double most_queueing = is_all_to_all ? 6 : 3.5;
    return path->resent < 3 && ((is_all_to_all && !sees_ports) ||
                                (are_shared && path->own.service < most_queueing * path->expected));
  });
  // Many slow paths with nothing in common are the fabric's shape or its load.
  if (found.size() > few_of(ports.size())) return {};
  if (left.size() > 2 * few_of(std::min<std::size_t>(ports.size(), 7))) left.clear();
  while (!left.empty()) {
    const MemberId from = left[0]->from;
    const MemberId to = left[0]->to;
    // An end whose other paths the same way are fast is cleared.
    const bool from_clear =
        ports[from].is_fast_with_others(0, to) || is_slow_past_mirror(job, *left[0], paths);
    const bool to_clear = ports[to].is_fast_with_others(1, from);
    take(from_clear == to_clear ? std::vector{from, to} : std::vector{from_clear ? to : from},
         [&](const Path* path) {
           return std::minmax(path->from, path->to) == std::minmax(from, to);
         });
  }
  doubt_unseen_ports(job, paths, found);
  return found;
}

}  // namespace

LinkSpeeds compare_links(const Graph& graph) {
  Nanos round_trip = 0;
  const std::vector<Flight> flights = flights_on(graph, round_trip);
  std::vector<double> services(flights.size());
  std::ranges::transform(flights, services.begin(), &Flight::service);
  return {static_cast<Nanos>(quantile(std::move(services), 0.5)),
          locate(graph.job, judge_paths(graph.job, flights, round_trip))};
}

}  // namespace rdmascope::job
