#include "rules/incidents/suspects.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "rules/incidents/chance.h"

namespace rdmascope::incidents {
namespace {

/// The chance, over all the hosts of a capture, that one stands out so by luck.
constexpr double beyond_doubt = 1e-3;
/// Enough where every one of the host's routes suffers.
constexpr double unlikely = 0.05;
constexpr double fewest_events = 4;
constexpr std::size_t most_suspects = 128;

struct RouteSums {
  double events = 0;
  double packets = 0;
  double routes = 0;
  /// The routes that have an event.
  double hit = 0;

  double rate() const { return packets > 0 ? events / packets : 0; }
  void add(const RouteSums& other, double sign = 1) {
    events += sign * other.events;
    packets += sign * other.packets;
    routes += sign * other.routes;
    hit += sign * other.hit;
  }
};

struct SuspectCandidate {
  Suspect suspect;
  RouteSums own;
  /// The logarithm of the chance of its share of the events.
  double luck = 0;
};

/// Takes out one suspect after another, and judges each against the routes that are left.
class SuspectSearch {
 public:
  SuspectSearch(std::span<const DataRoute> routes, bool by_rate)
      : routes_{routes}, by_rate_{by_rate} {
    left_.reserve(routes.size());
    for (const DataRoute& route : routes) {
      if (route.src == route.dst) continue;
      left_.push_back(&route);
      count(route, 1);
    }
    std::stable_sort(left_.begin(), left_.end(), [&](const DataRoute* a, const DataRoute* b) {
      return sums_of(*a).rate() > sums_of(*b).rate();
    });
  }

  std::vector<Suspect> by_contrast() {
    std::vector<SuspectCandidate> found;
    while (found.size() < most_suspects) {
      const std::optional<SuspectCandidate> next = next_suspect();
      if (!next) break;
      found.push_back(*next);
      std::erase_if(left_, [&](const DataRoute* route) {
        if (!next->suspect.covers(route->src, route->dst)) return false;
        count(*route, -1);
        return true;
      });
    }
    drop_the_doubtful(found);
    std::vector<Suspect> suspects;
    suspects.reserve(found.size());
    for (const SuspectCandidate& candidate : found) suspects.push_back(candidate.suspect);
    return suspects;
  }

  /// Where nothing else is there to compare with, the place of the events may still tell: between
  /// the capture point and one host, or in the queue on which its senders converge.
  std::optional<Suspect> by_place() const {
    if (all_.hit < 2) return std::nullopt;
    for (const Address& host : {left_[0]->src, left_[0]->dst}) {
      Suspect suspect{host};
      double near = 0;
      double congested = 0;
      double touching = 0;
      for (const DataRoute* route : hit_routes()) {
        const bool inbound = route->dst == host;
        if (!inbound && route->src != host) break;
        ++touching;
        (inbound ? suspect.inbound : suspect.outbound) = true;
        const auto placed = static_cast<double>(inbound ? route->events.near_destination
                                                        : route->events.near_source);
        near += by_rate_ ? placed : std::min(placed, 1.0);
        congested += route->congested ? 1 : 0;
      }
      if (touching < all_.hit || peers_hit(suspect) < 2 ||
          2 * all_.hit < sums_for(suspect).routes || (by_rate_ && all_.events < fewest_events))
        continue;
      const bool overflows =
          by_rate_ && !suspect.outbound && all_.hit >= 3 && congested >= 0.75 * all_.hit;
      if (near >= 0.9 * all_.events || overflows) return suspect;
    }
    return std::nullopt;
  }

 private:
  RouteSums sums_of(const DataRoute& route) const {
    const double hit = route.events.count != 0 ? 1 : 0;
    if (!by_rate_) return {hit, 1, 1, hit};
    return {static_cast<double>(route.events.count),
            static_cast<double>(std::max(route.packets, route.events.count)), 1, hit};
  }

  void count(const DataRoute& route, double sign) {
    const RouteSums sums = sums_of(route);
    all_.add(sums, sign);
    hosts_[route.dst][0].add(sums, sign);
    hosts_[route.src][1].add(sums, sign);
  }

  /// The worst first.
  std::span<const DataRoute* const> hit_routes() const {
    return std::span{left_}.first(static_cast<std::size_t>(all_.hit));
  }

  RouteSums sums_for(const Suspect& suspect) const {
    const auto& [inbound, outbound] = hosts_.at(suspect.host);
    RouteSums sums;
    if (suspect.inbound) sums.add(inbound);
    if (suspect.outbound) sums.add(outbound);
    return sums;
  }

  std::size_t peers_hit(const Suspect& suspect) const {
    std::set<Address> peers;
    for (const DataRoute* route : hit_routes()) {
      if (suspect.covers(route->src, route->dst))
        peers.insert(route->src == suspect.host ? route->dst : route->src);
    }
    return peers.size();
  }

  /// The least likely to be luck first.
  std::vector<SuspectCandidate> candidates() const {
    std::vector<SuspectCandidate> list;
    for (const auto& [host, ways] : hosts_) {
      for (const Suspect suspect :
           {Suspect{host, true, false}, Suspect{host, false, true}, Suspect{host, true, true}}) {
        if ((suspect.inbound && ways[0].hit == 0) || (suspect.outbound && ways[1].hit == 0))
          continue;
        const RouteSums own = sums_for(suspect);
        list.push_back({suspect, own,
                        by_rate_
                            ? log_binomial_tail(own.events, all_.events, own.packets / all_.packets)
                            : log_hypergeometric_tail(own.hit, all_.hit, own.routes, all_.routes)});
      }
    }
    std::stable_sort(list.begin(), list.end(),
                     [](const auto& a, const auto& b) { return a.luck < b.luck; });
    return list;
  }

  /// The logarithm of the chance that so many of the worst routes are this host's. Losses come in
  /// bursts, and one bad path can have thousands, so their number alone proves nothing of a host.
  double luck_of_breadth(const SuspectCandidate& candidate) const {
    const auto worst = hit_routes();
    double least = 0;
    double own = 0;
    double own_at_last_test = 0;
    for (std::size_t i = 0; i < worst.size(); ++i) {
      own += candidate.suspect.covers(worst[i]->src, worst[i]->dst) ? 1 : 0;
      const bool tied =
          i + 1 < worst.size() && sums_of(*worst[i + 1]).rate() == sums_of(*worst[i]).rate();
      if (tied || own == own_at_last_test) continue;
      own_at_last_test = own;
      least = std::min(least, log_hypergeometric_tail(own, static_cast<double>(i + 1),
                                                      candidate.own.routes, all_.routes));
    }
    return least;
  }

  bool stands_out(const SuspectCandidate& candidate) const {
    const RouteSums& own = candidate.own;
    RouteSums rest = all_;
    rest.add(own, -1);
    const double tries = std::log(3.0 * static_cast<double>(hosts_.size()));
    if (by_rate_ && (own.events < fewest_events || candidate.luck + tries > std::log(beyond_doubt)))
      return false;
    if (rest.routes == 0 || own.rate() < 2 * rest.rate() || peers_hit(candidate.suspect) < 2)
      return false;
    const bool all_suffer = own.hit == own.routes;
    // No other single fault would strike all of one host's routes and spare all the others.
    if (all_suffer && rest.hit == 0 && rest.routes >= 2) return true;
    return luck_of_breadth(candidate) + tries < std::log(all_suffer ? unlikely : beyond_doubt);
  }

  std::optional<SuspectCandidate> next_suspect() const {
    constexpr std::size_t most_tried = 16;
    std::size_t tried = 0;
    for (const SuspectCandidate& candidate : candidates()) {
      if (candidate.own.hit < 2) continue;
      if (stands_out(candidate)) return candidate;
      if (++tried == most_tried) break;
    }
    return std::nullopt;
  }

  /// How many of its events count as one, going by how unevenly they fall on its routes.
  double burst_size(const SuspectCandidate& candidate) const {
    double scatter = 0;
    for (const DataRoute& route : routes_) {
      if (!candidate.suspect.covers(route.src, route.dst)) continue;
      const RouteSums sums = sums_of(route);
      const double expected = sums.packets * candidate.own.rate();
      if (expected > 0) scatter += std::pow(sums.events - expected, 2) / expected;
    }
    return std::max(1.0, scatter / std::max(1.0, candidate.own.routes - 1));
  }

  /// A suspect must also stand clear of the worst host that is not one. Otherwise it may only be
  /// the unluckiest of several behind one bad uplink.
  void drop_the_doubtful(std::vector<SuspectCandidate>& found) const {
    const std::vector<SuspectCandidate> others = candidates();
    std::stable_sort(found.begin(), found.end(),
                     [](const auto& a, const auto& b) { return a.own.rate() > b.own.rate(); });
    const auto is_sparse = [](const RouteSums& own) { return 2 * own.hit < own.routes; };
    const auto stands_clear = [&](const SuspectCandidate& candidate, const RouteSums& rival) {
      const RouteSums& own = candidate.own;
      const double burst = burst_size(candidate);
      // Where few routes suffer, each is one piece of evidence, however long its burst.
      const double mine = is_sparse(own) ? own.hit : own.events / burst;
      const double theirs = is_sparse(own) ? rival.hit : rival.events / burst;
      const double share = own.packets / (own.packets + rival.packets);
      return mine * rival.packets >= 2 * theirs * own.packets &&
             log_binomial_tail(mine, mine + theirs, share) < std::log(0.01);
    };
    std::optional<RouteSums> dropped;
    while (!found.empty()) {
      const SuspectCandidate& last = found.back();
      const auto rival = std::ranges::find_if(others, [&](const SuspectCandidate& other) {
        const bool one_bad_path =
            other.own.hit == 1 && other.own.events > 2 && !is_sparse(last.own);
        return other.suspect.host != last.suspect.host && !one_bad_path &&
               8 * other.own.packets >= last.own.packets;
      });
      if ((rival == others.end() || stands_clear(last, rival->own)) &&
          (!dropped || stands_clear(last, *dropped)))
        return;
      dropped = last.own;
      found.pop_back();
    }
  }

  std::span<const DataRoute> routes_;
  bool by_rate_;
  /// The worst first.
  std::vector<const DataRoute*> left_;
  RouteSums all_;
  /// What each receives, and what it sends.
  std::map<Address, std::array<RouteSums, 2>> hosts_;
};

}  // namespace

std::vector<Suspect> find_suspects(std::span<const DataRoute> routes, bool by_rate) {
  SuspectSearch search{routes, by_rate};
  const std::optional<Suspect> placed = search.by_place();
  std::vector<Suspect> suspects = search.by_contrast();
  if (suspects.empty() && placed) suspects.push_back(*placed);
  return suspects;
}

}  // namespace rdmascope::incidents
