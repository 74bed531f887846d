#include "analysis/job/clocks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>
#include <tuple>

#include "analysis/job/quantile.h"
#include "analysis/path/fingerprint.h"

namespace rdmascope::job {
namespace {

/// Far more than a crystal is off by, and as fast as NTP slews.
constexpr double most_drift = 2e-3;

/// A packet that two captures share.
struct Match {
  /// From the first capture's start.
  double at = 0;
  /// The second capture's time, less the first's.
  Nanos difference = 0;
  std::uint64_t route = 0;
};

/// The second capture's clock is ahead of the first's by `offset + drift * at`.
struct Fit {
  Nanos offset = 0;
  double drift = 0;
  double error = 0;
  double longest_delay = 0;
  /// A time at which the two overlap, as in Match.
  double middle = 0;
};

struct Point {
  double at = 0;
  double value = 0;
};

double least_above(const std::vector<Point>& points, double drift, double sign) {
  double least = INFINITY;
  for (const Point& each : points) least = std::min(least, sign * (each.value - drift * each.at));
  return least;
}

/// The median slope between points of one route that lie half its samples apart.
double rough_drift(const std::map<std::uint64_t, std::vector<Point>>& routes) {
  std::vector<double> slopes;
  for (const auto& [route, points] : routes) {
    const std::size_t half = (points.size() + 1) / 2;
    for (std::size_t i = 0; i + half < points.size(); ++i) {
      const double run = points[i + half].at - points[i].at;
      if (run > 0) slopes.push_back((points[i + half].value - points[i].value) / run);
    }
  }
  return std::clamp(quantile(std::move(slopes), 0.5), -most_drift, most_drift);
}

Fit fit_clocks(std::vector<Match>& matches) {
  std::ranges::sort(matches, {}, &Match::at);
  const Match& middle = matches[matches.size() / 2];
  std::map<std::uint64_t, std::vector<Point>> routes;
  for (const Match& each : matches)
    routes[each.route].push_back(
        {each.at, static_cast<double>(each.difference - middle.difference)});
  const double rough = rough_drift(routes);
  const auto level = [&](const std::vector<Point>& points) {
    std::vector<double> values(points.size());
    std::ranges::transform(points, values.begin(),
                           [&](Point each) { return each.value - rough * each.at; });
    return quantile(std::move(values), 0.5);
  };

  // Packets that reach the second capture later lie above the true line, and the others below.
  std::vector<Point> above;
  std::vector<Point> below;
  for (const auto& [route, points] : routes) {
    const auto back = routes.find(route ^ 1);
    if (back == routes.end()) continue;
    const double own = level(points);
    const double other = level(back->second);
    const bool is_above = own != other ? own > other : (route & 1) != 0;
    // A PSN that is used again can match a packet of another time.
    const double absurd = 4 * std::abs(own - other) + 50.0 * millisecond;
    for (const Point& each : points) {
      if (std::abs(each.value - rough * each.at - own) < absurd)
        (is_above ? above : below).push_back(each);
    }
  }
  if (above.empty() || below.empty()) {
    // One direction alone cannot tell the offset from the delay.
    const auto offset = static_cast<Nanos>(level(routes.begin()->second));
    return {middle.difference + offset, rough, millisecond, millisecond, middle.at};
  }
  const auto margin = [&](double drift) {
    return least_above(above, drift, 1) + least_above(below, drift, -1);
  };
  double low = -most_drift;
  double high = most_drift;
  for (int round = 0; round < 40; ++round) {
    const double third = (high - low) / 3;
    if (margin(low + third) < margin(high - third)) {
      low += third;
    } else {
      high -= third;
    }
  }
  // A short overlap fits any drift about as well, and none is then the safest to carry further.
  const double drift = margin(0) >= margin(low) - std::abs(margin(low)) / 20 ? 0 : low;
  const double line = (least_above(above, drift, 1) - least_above(below, drift, -1)) / 2;
  return {middle.difference + static_cast<Nanos>(line), drift, std::abs(margin(drift)) / 2,
          std::max(-least_above(above, drift, -1) - line, line - least_above(below, drift, 1)),
          middle.at};
}

using Fits = std::map<std::pair<std::uint32_t, std::uint32_t>, Fit>;

Fits fit_pairs(std::span<const ClockSamples> captures) {
  struct Sighting {
    std::uint64_t fingerprint;
    std::uint32_t capture;
    const ClockSamples::Sample* sample;
  };
  std::vector<Sighting> all;
  for (std::uint32_t capture = 0; capture < captures.size(); ++capture) {
    for (const auto& sample : captures[capture].samples())
      all.push_back({sample.fingerprint, capture, &sample});
  }
  std::ranges::stable_sort(all, {}, &Sighting::fingerprint);
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<Match>> matches;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(), [&](const Sighting& each) {
      return each.fingerprint != first->fingerprint;
    });
    // A packet that one capture has twice was resent, and its sightings cannot be paired.
    const bool repeats = std::ranges::adjacent_find(first, end, {}, &Sighting::capture) != end;
    for (auto a = first; a != end && !repeats; ++a) {
      for (auto b = a + 1; b != end && b - a < 4; ++b) {
        matches[{a->capture, b->capture}].push_back(
            {static_cast<double>(a->sample->time - captures[a->capture].start),
             b->sample->time - a->sample->time, a->sample->route});
      }
    }
    first = end;
  }
  Fits fits;
  for (auto& [pair, shared] : matches) {
    Fit& fit = fits[pair] = fit_clocks(shared);
    fit.error += static_cast<double>(
        std::max(captures[pair.first].resolution, captures[pair.second].resolution));
  }
  return fits;
}

}  // namespace

void ClockSamples::add(const Packet& packet) {
  if (packet.kind != PacketKind::rdma || !is_traceable(packet)) return;
  const std::uint64_t print = fingerprint(packet, FingerprintDepth::base_header);
  if ((print & sieve_) != 0) return;
  const auto& [low, high] = std::minmax(packet.src, packet.dst);
  const std::uint64_t hosts =
      (low.low() ^ low.high()) * 0x9e3779b97f4a7c15 + (high.low() ^ high.high());
  samples_.push_back({print, packet.time, hosts << 1 | (packet.src < packet.dst ? 1 : 0)});
  while (samples_.size() > most_ && sieve_ != ~std::uint64_t{0}) {
    sieve_ = sieve_ << 1 | 1;
    std::erase_if(samples_, [&](const Sample& each) { return (each.fingerprint & sieve_) != 0; });
  }
}

Nanos align_views(std::span<const ClockSamples> captures, std::span<View> views) {
  const Fits fits = fit_pairs(captures);
  std::vector<std::vector<std::uint32_t>> neighbours(views.size());
  for (const auto& [pair, fit] : fits) {
    neighbours[pair.first].push_back(pair.second);
    neighbours[pair.second].push_back(pair.first);
  }
  // What `to` reads, by their fit, when `from` reads `time`.
  const auto reading = [&](std::uint32_t from, std::uint32_t to, Nanos time) {
    const Fit& fit = fits.at(std::minmax(from, to));
    const Nanos start = captures[std::min(from, to)].start;
    if (from < to)
      return time + fit.offset + static_cast<Nanos>(fit.drift * static_cast<double>(time - start));
    return start +
           static_cast<Nanos>(static_cast<double>(time - fit.offset - start) / (1 + fit.drift));
  };

  // Each capture takes its time by the chain of fits whose errors add up to the least.
  std::vector<bool> placed(views.size());
  using Step = std::tuple<double, std::uint32_t, std::uint32_t>;
  std::priority_queue<Step, std::vector<Step>, std::greater<>> steps;
  for (std::uint32_t root = 0; root < views.size(); ++root) {
    for (steps.emplace(0, root, root); !steps.empty();) {
      const auto [error, next, from] = steps.top();
      steps.pop();
      if (placed[next]) continue;
      placed[next] = true;
      View& view = views[next];
      view.clock = root;
      view.error = static_cast<Nanos>(error);
      if (next != root) {
        const Nanos start = captures[next].start;
        const double drift = fits.at(std::minmax(from, next)).drift;
        const double rate = from < next ? 1 / (1 + drift) : 1 + drift;
        view.offset =
            start - aligned(reading(next, from, start), views[from], captures[from].start);
        view.drift = 1 - rate * (1 - views[from].drift);
      }
      for (const std::uint32_t other : neighbours[next]) {
        if (!placed[other])
          steps.emplace(error + fits.at(std::minmax(next, other)).error, other, next);
      }
    }
  }

  double longest_delay = 0;
  for (const auto& [pair, fit] : fits) {
    const auto [a, b] = pair;
    // Where chains meet, as they do round a ring, their errors show as a disagreement.
    const Nanos time = captures[a].start + static_cast<Nanos>(fit.middle);
    const Nanos apart = aligned(reading(a, b, time), views[b], captures[b].start) -
                        aligned(time, views[a], captures[a].start);
    const Nanos error = std::abs(apart) + static_cast<Nanos>(fit.error);
    for (const std::uint32_t end : {a, b})
      views[end].local_error = std::max(views[end].local_error, error);
    longest_delay = std::max(longest_delay, fit.longest_delay + static_cast<double>(error));
  }
  return static_cast<Nanos>(longest_delay);
}

}  // namespace rdmascope::job
