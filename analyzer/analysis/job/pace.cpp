#include "analysis/job/pace.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <tuple>

#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

constexpr Nanos least_pause = 10 * microsecond;

/// Wherever all parties have sent equally many transfers, from the last send to the last arrival.
std::vector<Period> ends_of_rounds(const Island& island) {
  std::vector<std::tuple<Nanos, Nanos, std::uint32_t>> sends;
  std::vector<std::uint64_t> counts(island.parties.size());
  std::map<std::uint64_t, std::size_t> parties_by_count;
  for (std::uint32_t party = 0; party < counts.size(); ++party) {
    for (const Link* link : island.parties[party].out) {
      counts[party] += link->earlier.value_or(0);
      Nanos time = 0;
      for (std::size_t i = 0; i < link->served; ++i) {
        time = std::max(time, link->transfers[i].data.time);
        sends.emplace_back(time, link->transfers[i].arrival(), party);
      }
    }
    ++parties_by_count[counts[party]];
  }
  std::ranges::sort(sends);
  std::vector<Period> ends;
  Nanos arrived = 0;
  for (const auto& [time, arrival, party] : sends) {
    arrived = std::max(arrived, arrival);
    if (--parties_by_count[counts[party]] == 0) parties_by_count.erase(counts[party]);
    ++parties_by_count[++counts[party]];
    if (parties_by_count.size() == 1) ends.push_back({time, arrived});
  }
  return ends;
}

/// One party's pauses, the longest first.
struct Pauser {
  std::uint32_t party = 0;
  std::size_t links = 0;
  /// At their shortest, for blaming it.
  std::vector<Delay> least;
  /// At their longest, for comparing others with it.
  std::vector<Nanos> most;
  /// The same, the shortest first, for those that ended in data and those that ended in a call.
  std::array<std::vector<Nanos>, 2> by_ending;
  Nanos total = 0;
};

/// How many of the sorted `lengths` are about `length`, or somewhat more.
std::size_t count_like(const std::vector<Nanos>& lengths, Nanos length) {
  return std::ranges::upper_bound(lengths, length + length / 2) -
         std::ranges::lower_bound(lengths, length - length / 20);
}

/// No pause begins before the latest of the `barriers` that precede its end.
std::vector<Pauser> pausers_on(const Island& island, const Lateness& lateness,
                               const std::vector<Period>& barriers) {
  std::vector<Pauser> pausers;
  for (std::uint32_t party = 0; party < island.parties.size(); ++party) {
    const Island::Party& own = island.parties[party];
    if (!own.judged) continue;
    Pauser& pauser = pausers.emplace_back();
    pauser.party = party;
    pauser.links = own.in.size() + own.out.size();
    for (const Pause& pause : lateness.pauses[party]) {
      const auto later = std::ranges::lower_bound(barriers, pause.end, {}, &Period::start);
      const Nanos barrier = later != barriers.begin() ? std::prev(later)->end : 0;
      if (barrier >= pause.end) continue;
      pauser.least.push_back(pause);
      pauser.least.back().start = std::max(pause.start, barrier);
      pauser.most.push_back(Period{std::max(pause.earliest_start, barrier), pause.end}.length());
      pauser.by_ending[pause.ended_by_call ? 1 : 0].push_back(pauser.most.back());
      pauser.total += pauser.least.back().length();
    }
    std::ranges::stable_sort(pauser.least, std::greater{}, &Delay::length);
    std::ranges::sort(pauser.most, std::greater{});
    for (std::vector<Nanos>& lengths : pauser.by_ending) std::ranges::sort(lengths);
  }
  // A tree's inner nodes have more to do than its leaves, so each is ranked among its like.
  std::map<std::size_t, std::vector<Nanos>> totals;
  for (const Pauser& each : pausers) totals[each.links].push_back(each.total);
  std::map<std::size_t, Nanos> usual;
  for (auto& [links, own] : totals) usual[links] = quantile(std::move(own), 1.0 / 3);
  std::ranges::stable_sort(pausers, std::greater{},
                           [&](const Pauser& each) { return each.total - usual[each.links]; });
  return pausers;
}

/// What the pauses of some parties are like.
class PauseNorm {
 public:
  explicit PauseNorm(std::span<const Pauser> peers) : peers_{peers} {
    for (const Pauser& peer : peers) {
      longest_.resize(std::max(longest_.size(), peer.most.size()));
      for (std::size_t i = 0; i < peer.most.size(); ++i) {
        auto& [first, runner_up] = longest_[i];
        runner_up = std::max(runner_up, std::min(first, peer.most[i]));
        first = std::max(first, peer.most[i]);
      }
      all_.insert(all_.end(), peer.most.begin(), peer.most.end());
      for (const int ending : {0, 1}) {
        by_ending_[ending].insert(by_ending_[ending].end(), peer.by_ending[ending].begin(),
                                  peer.by_ending[ending].end());
      }
    }
    for (std::vector<Nanos>& lengths : by_ending_) std::ranges::sort(lengths);
    std::ranges::sort(all_);
  }

  /// Holds a party's longest pause against each other's longest, its second against their second,
  /// and so on. Returns the ends that stick out by more than `margin` and so many `jitters`.
  std::vector<Delay> excess_of(const Pauser& pauser, Nanos margin, int jitters = 1) const {
    std::vector<Delay> delays;
    for (std::size_t i = 0; i < pauser.least.size(); ++i) {
      const auto [first, runner_up] = i < longest_.size() ? longest_[i] : std::array<Nanos, 2>{};
      Delay delay = pauser.least[i];
      delay.start += first == pauser.most[i] ? runner_up : first;
      if (delay.length() > std::max({margin, first / 10, 2 * (first - runner_up)}) &&
          delay.length() > jitters * jitter_near(first) && is_unusual(pauser, pauser.least[i])) {
        delays.push_back(delay);
      }
    }
    std::ranges::sort(delays, {}, &Delay::start);
    return delays;
  }

  bool is_slower(const Pauser& pauser, Nanos margin) const {
    // One that alone has long pauses may be where each collective begins.
    const auto is_comparable = [&](const Pauser& peer) {
      return peer.links >= pauser.links &&
             6 * std::reduce(peer.most.begin(), peer.most.end()) >= pauser.total;
    };
    return std::ranges::count_if(peers_, is_comparable) >= 2 &&
           (excess_of(pauser, margin).size() >= 4 || excess_of(pauser, margin, 6).size() == 3);
  }

 private:
  /// A pause that a party spent blocked goes unseen, so having more of them proves nothing.
  bool is_unusual(const Pauser& pauser, const Delay& pause) const {
    const int ending = pause.ended_by_call ? 1 : 0;
    return count_like(by_ending_[ending], pause.length()) <
           count_like(pauser.by_ending[ending], pause.length()) *
               std::max<std::size_t>(peers_.size() / 4, 1);
  }

  /// The spread of the middle half of the pauses that are about as long.
  Nanos jitter_near(Nanos length) const {
    const auto first = std::ranges::lower_bound(all_, length / 3);
    const auto count = std::ranges::upper_bound(all_, 2 * length) - first;
    return count > 1 ? first[3 * count / 4] - first[count / 4] : 0;
  }

  std::span<const Pauser> peers_;
  /// By place in a party's list, the two longest that any has there.
  std::vector<std::array<Nanos, 2>> longest_;
  std::vector<Nanos> all_;
  std::array<std::vector<Nanos>, 2> by_ending_;
};

std::optional<Pace> pace_of(const Island& island, std::span<const Pauser> pausers, Nanos margin) {
  if (pausers.size() < 3) return {};
  const PauseNorm norm{pausers.subspan(1)};
  if (!norm.is_slower(pausers[0], margin)) return {};
  Pace pace{pausers[0].party, {}};
  pace.delays.resize(island.parties.size());
  for (const Pauser& each : pausers) pace.delays[each.party] = norm.excess_of(each, margin);
  return pace;
}

}  // namespace

std::vector<Pause> pauses_in(const History& history, Period window, Nanos prompt) {
  std::vector<Pause> pauses;
  Nanos busy_until = 0;
  for (const Output& output : history.outputs) {
    const Transfer& transfer = *output.transfer;
    const Nanos due = output.is_call ? history.last_data_by(output.time)
                                     : output.link->due[&transfer - output.link->transfers.data()];
    const Nanos start = std::max(due, busy_until);
    const Nanos called = output.is_call ? 0 : transfer.call_arrival();
    const Nanos idle_since = output.is_call ? start : busy_until;
    const bool is_known = busy_until != 0 && transfer.has_call() && start >= window.start &&
                          output.time <= window.end;
    // An output that follows a call at once may have been waiting for it.
    const Nanos woken = output.is_call ? history.last_input_by(output.time) : called;
    const bool was_blocked =
        output.time - woken <= std::min(prompt, (output.time - start) / (output.is_call ? 8 : 2));
    if (is_known && (output.is_call || !was_blocked) && output.time - idle_since > least_pause) {
      const Period period{was_blocked ? output.time : std::max(start, called), output.time};
      pauses.push_back({{period, output.link, &transfer, output.is_call}, start, idle_since});
    }
    busy_until = std::max({busy_until, output.time, output.is_call ? 0 : transfer.arrival()});
  }
  return pauses;
}

std::optional<Pace> compare_pace(const Island& island, const Lateness& lateness) {
  if (island.shape == Shape::mixed) return {};
  const Nanos margin = 2 * island.clock_error + least_pause;
  std::optional<Pace> pace = pace_of(island, pausers_on(island, lateness, {}), margin);
  if (pace || !std::ranges::all_of(island.parties, &Island::Party::judged)) return pace;
  // Behind a barrier all pause for as long as the slowest. Without one, whoever is late for a round
  // makes its receiver late for the next, and so does not stand out by this measure either.
  const std::vector<Period> barriers = ends_of_rounds(island);
  return barriers.empty() ? pace : pace_of(island, pausers_on(island, lateness, barriers), margin);
}

Nanos most_excess(const Lateness& lateness, std::uint32_t party,
                  std::span<const std::uint32_t> peers) {
  const auto lengths = [](const std::vector<Pause>& pauses, Nanos Pause::*start) {
    std::vector<Nanos> found;
    found.reserve(pauses.size());
    for (const Pause& each : pauses) found.push_back(Period{each.*start, each.end}.length());
    std::ranges::sort(found, std::greater{});
    return found;
  };
  const std::vector<Nanos> own = lengths(lateness.pauses[party], &Pause::idle_since);
  std::vector<Nanos> longest(own.size());
  for (const std::uint32_t other : peers) {
    const std::vector<Nanos> theirs = lengths(lateness.pauses[other], &Pause::earliest_start);
    for (std::size_t i = 0; i < std::min(own.size(), theirs.size()); ++i)
      longest[i] = std::max(longest[i], theirs[i]);
  }
  Nanos excess = 0;
  Nanos greatest = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    excess += std::max<Nanos>(own[i] - longest[i], 0);
    greatest = std::max(greatest, own[i] - longest[i]);
  }
  return excess - greatest;
}

}  // namespace rdmascope::job
