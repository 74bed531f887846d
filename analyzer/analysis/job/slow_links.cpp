// Finds the paths on which data takes longer than like data elsewhere in the job.
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "analysis/job/quantile.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

/// Well short of 2, so that a link at half speed shows even where latency is much of the time.
constexpr double slow_ratio = 1.5;
/// A path that crosses more switches than its peers takes this much longer, and is not slow.
constexpr Nanos further_hops = 10 * microsecond;

struct Flight {
  Period period;
  /// Its time, divided among the transfers that shared a port with it.
  double service = 0;
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;

  int size_class() const { return std::bit_width(transfer->bytes); }
};

void share_port(const std::vector<Flight*>& flights) {
  std::vector<std::tuple<Nanos, bool, std::uint32_t>> changes;
  changes.reserve(2 * flights.size());
  for (std::uint32_t i = 0; i < flights.size(); ++i) {
    changes.emplace_back(flights[i]->period.start, false, i);
    changes.emplace_back(flights[i]->period.end, true, i);
  }
  std::ranges::sort(changes);
  std::vector<double> starts(flights.size());
  double served = 0;
  int sharing = 0;
  Nanos before = 0;
  for (const auto& [time, ends, index] : changes) {
    if (sharing > 0) served += static_cast<double>(time - before) / sharing;
    before = time;
    sharing += ends ? -1 : 1;
    if (!ends) starts[index] = served;
    if (ends) flights[index]->service = std::min(flights[index]->service, served - starts[index]);
  }
}

/// Data's ACK times the path from the capture point to the receiver, and a call's ACK the rest. The
/// sum is the same wherever the capture was taken, and whatever the clocks' error.
std::vector<Flight> flights_on(const Graph& graph, Nanos& round_trip) {
  std::vector<Flight> flights;
  std::vector<Nanos> round_trips;
  for (const Link& own : graph.links) {
    const Link* link = &own;
    std::vector<Nanos> to_sender;
    std::vector<Nanos> to_receiver;
    for (const Transfer& each : link->transfers) {
      if (each.call_acked != 0) to_sender.push_back(each.call_arrival() - each.call.time);
      if (each.data_acked != 0) to_receiver.push_back(each.arrival() - each.data_end);
    }
    if (to_sender.empty() || to_receiver.empty()) continue;
    const Nanos unseen = quantile(std::move(to_sender), 0.25);
    round_trips.push_back(unseen + quantile(std::move(to_receiver), 0.25));
    for (const Transfer& each : link->transfers) {
      if (each.data_acked == 0 || each.data_end == 0) continue;
      const Period period{each.data.time - unseen, each.arrival()};
      // No round trip is this short, so the ACK was another QP's.
      if (period.length() < microsecond) continue;
      flights.push_back({period, static_cast<double>(period.length()), link, &each});
    }
  }
  round_trip = quantile(std::move(round_trips), 1.0 / 3);
  std::map<std::pair<Address, bool>, std::vector<Flight*>> ports;
  const Link* link = nullptr;
  std::vector<Flight*>* ends[2] = {};
  for (Flight& flight : flights) {
    if (std::exchange(link, flight.link) != flight.link) {
      ends[0] = &ports[{link->paths[0].first, false}];
      ends[1] = &ports[{link->paths[0].second, true}];
    }
    for (std::vector<Flight*>* end : ends) end->push_back(&flight);
  }
  for (const auto& [port, sharers] : ports) share_port(sharers);
  return flights;
}

/// All that went from one NIC to another.
struct Path {
  struct Sum {
    double service = 0;
    double count = 0;
    /// The time of the quickest, undivided. An ACK may be given to the wrong QP, so one in twenty
    /// is passed over.
    double best = 0;
  };
  MemberId from = 0;
  MemberId to = 0;
  Vantage vantage = Vantage::receiver;
  std::size_t resent = 0;
  std::map<int, Sum> by_size;
  std::map<int, std::vector<double>> lengths;
  const Flight* worst = nullptr;
  Span span;
  // Of the sizes that other paths carry too.
  Sum own;
  double expected = 0;
  bool slow = false;
  /// Slower than its like, but by too little to go by alone.
  bool sluggish = false;
  /// Its quickest transfers against those elsewhere.
  double best_ratio = 1;
  /// Even its quickest transfers took very long.
  bool delayed = false;
};

std::map<HostPair, Path> paths_of(const std::vector<Flight>& flights) {
  std::map<HostPair, Path> paths;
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
    path->lengths[flight.size_class()].push_back(static_cast<double>(flight.period.length()));
    if (path->worst == nullptr || flight.service > path->worst->service) path->worst = &flight;
    path->span.include(flight.transfer->data);
  }
  for (auto& [hosts, each] : paths) {
    for (auto& [size, lengths] : each.lengths)
      each.by_size[size].best = quantile(std::move(lengths), 0.05);
  }
  return paths;
}

/// What one transfer usually takes, by its size and by where it is seen from.
using Norms = std::map<std::pair<int, Vantage>, Path::Sum>;

Norms norms_of(const std::map<HostPair, Path>& paths) {
  std::map<Norms::key_type, std::pair<std::vector<double>, std::vector<double>>> samples;
  for (const auto& [hosts, path] : paths) {
    for (const Vantage vantage : {Vantage::receiver, Vantage::between, Vantage::sender}) {
      // A receiver's capture misses the queue before it, and would make other paths look slow.
      if (vantage > path.vantage) continue;
      for (const auto& [size, sum] : path.by_size) {
        auto& [means, bests] = samples[{size, vantage}];
        means.push_back(sum.service / sum.count);
        bests.push_back(sum.best);
      }
    }
  }
  Norms norms;
  for (const auto& [key, both] : samples) {
    // One slow host can spoil half the paths of a small job.
    if (both.first.size() > 1)
      norms[key] = {quantile(both.first, 1.0 / 3), 1, quantile(both.second, 1.0 / 3)};
  }
  return norms;
}

std::vector<Path> compare_paths(const Job& job, const std::vector<Flight>& flights,
                                Nanos least_excess) {
  std::map<HostPair, Path> by_hosts = paths_of(flights);
  const Norms norms = norms_of(by_hosts);
  std::vector<Path> paths;
  paths.reserve(by_hosts.size());
  for (auto& [hosts, each] : by_hosts) {
    double best = 0;
    double usual_best = 0;
    for (const auto& [size, sum] : each.by_size) {
      const auto norm = norms.find({size, each.vantage});
      if (norm == norms.end()) continue;
      each.own = {each.own.service + sum.service, each.own.count + sum.count};
      each.expected += norm->second.service * sum.count;
      best += sum.best * sum.count;
      usual_best += norm->second.best * sum.count;
    }
    if (each.own.count < 3) continue;
    // One stall is for the transport's rules to report, and makes no slow link.
    const double recurring =
        each.own.service - each.worst->service + each.expected / each.own.count;
    // Traffic that is out of view may share a port with this path, and slows some of it.
    const bool sees_ports = job.members[each.from].in_view && job.members[each.to].in_view;
    const bool is_constant =
        best >= (sees_ports || job.shape == Shape::ring ? slow_ratio : 2.5) * usual_best;
    const bool is_gross = sees_ports && recurring >= 3.5 * each.expected;
    each.slow = recurring >= slow_ratio * each.expected &&
                recurring - each.expected >= each.own.count * static_cast<double>(least_excess) &&
                (is_constant || is_gross || each.resent >= 3);
    // A long delay hides behind transfers that overlap, but not in the quickest of them.
    each.best_ratio = best / std::max(usual_best, 1.0);
    each.delayed = best >= 3 * usual_best && recurring > each.expected &&
                   best - usual_best >= 4 * each.own.count * static_cast<double>(least_excess);
    each.sluggish = is_constant && recurring >= 1.25 * each.expected &&
                    best - usual_best >= each.own.count * static_cast<double>(std::max(
                                                              least_excess / 2, 2 * further_hops));
    paths.push_back(std::move(each));
  }
  return paths;
}

/// A delay lengthens the round trip both ways. A queue at one port, which looks the same, does not.
void confirm_delays(std::vector<Path>& paths) {
  std::set<std::pair<MemberId, MemberId>> prompt;
  for (const Path& path : paths) {
    if (path.best_ratio < slow_ratio) prompt.emplace(path.from, path.to);
  }
  for (Path& path : paths) path.slow |= path.delayed && !prompt.contains({path.to, path.from});
}

/// Senders that are out of view may queue at a receiver's port. If that slows several paths to it
/// and spares another, its link is not slow.
void excuse_queues(const Job& job, std::vector<Path>& paths) {
  std::map<MemberId, std::set<MemberId>> slow_senders;
  std::set<MemberId> reached_fast;
  for (const Path& path : paths) {
    if (path.slow) slow_senders[path.to].insert(path.from);
    if (path.best_ratio < 1.25) reached_fast.insert(path.to);
  }
  for (Path& path : paths) {
    path.slow &= job.members[path.to].in_view || slow_senders[path.to].size() < 2 ||
                 !reached_fast.contains(path.to);
  }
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
  bool has_fast[2] = {};
  std::set<MemberId> slow_peers;

  bool is_mostly_slow() const { return 2 * slow[0] > all[0] || 2 * slow[1] > all[1]; }
};

std::vector<Straggler> locate(const std::vector<Path>& paths) {
  std::map<MemberId, Port> ports;
  std::vector<const Path*> left;
  // Where most paths in view are slow, the usual is slow too, and only the quickest shows that.
  std::map<Vantage, double> quickest;
  for (const Path& path : paths) {
    double& ratio = quickest.try_emplace(path.vantage, 1).first->second;
    ratio = std::min(ratio, path.best_ratio);
  }
  for (const Path& path : paths) {
    for (const int side : {0, 1}) {
      Port& port = ports[side == 0 ? path.from : path.to];
      ++port.all[side];
      port.has_fast[side] |= !path.slow && path.best_ratio < 2 * quickest[path.vantage];
      port.slow[side] += path.slow ? 1 : 0;
      if (path.slow) port.slow_peers.insert(side == 0 ? path.to : path.from);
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
    if (port.slow_peers.size() > 1 && port.is_mostly_slow())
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
  // Many slow paths with nothing in common are the fabric's shape or its load.
  if (found.size() > few_of(ports.size())) return {};
  if (left.size() > 2 * few_of(std::min<std::size_t>(ports.size(), 7))) return found;
  while (!left.empty()) {
    const MemberId from = left[0]->from;
    const MemberId to = left[0]->to;
    // An end whose other paths the same way are fast is cleared.
    const bool from_clear = ports[from].has_fast[0];
    const bool to_clear = ports[to].has_fast[1];
    take(from_clear == to_clear ? std::vector{from, to} : std::vector{from_clear ? to : from},
         [&](const Path* path) {
           return std::minmax(path->from, path->to) == std::minmax(from, to);
         });
  }
  return found;
}

}  // namespace

LinkSpeeds compare_links(const Graph& graph) {
  Nanos round_trip = 0;
  const std::vector<Flight> flights = flights_on(graph, round_trip);
  std::vector<double> services(flights.size());
  std::ranges::transform(flights, services.begin(), &Flight::service);
  std::vector<Path> paths = compare_paths(graph.job, flights, std::max(round_trip, further_hops));
  confirm_delays(paths);
  confirm_by_both_ways(paths);
  excuse_queues(graph.job, paths);
  return {static_cast<Nanos>(quantile(std::move(services), 0.5)), locate(paths)};
}

}  // namespace rdmascope::job
