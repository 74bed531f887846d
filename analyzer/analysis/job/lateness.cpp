#include "analysis/job/lateness.h"

#include <utility>

#include "analysis/job/compute_gaps.h"
#include "analysis/job/history.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

/// How soon a party usually sends once it can.
Nanos usual_reaction(const std::vector<History>& histories) {
  std::vector<Nanos> medians;
  for (const History& history : histories) {
    std::vector<Nanos> reactions;
    Nanos busy_until = 0;
    for (const Output& output : history.outputs) {
      if (output.is_call) continue;
      const Nanos since =
          std::max(output.transfer->call_arrival(), history.last_arrival_by(output.time));
      if (output.time > since && since > busy_until) reactions.push_back(output.time - since);
      busy_until = std::max(busy_until, output.transfer->arrival());
    }
    if (!reactions.empty()) medians.push_back(quantile(std::move(reactions), 0.5));
  }
  // Those that start a collective, such as a tree's leaves, include their computing.
  return quantile(std::move(medians), 0.25);
}

}  // namespace

Periods crowded_times(const Lateness& lateness, Among among, std::size_t few, Nanos least) {
  const Island& island = *lateness.island;
  std::vector<std::pair<Nanos, int>> changes;
  for (std::size_t i = 0; i < island.parties.size(); ++i) {
    if (among == Among::judged && !island.parties[i].judged) continue;
    Nanos reached = 0;
    const auto add = [&](Period period) {
      period.start = std::max(period.start, reached);
      if (period.length() <= least) return;
      changes.insert(changes.end(), {{period.start, 1}, {period.end, -1}});
      reached = period.end;
    };
    for (const Pause& pause : lateness.idleness[i].pauses) add(pause);
    // Without these, the first to end the last compute gap would seem to have been alone in it.
    for (const Link* link : island.parties[i].out) {
      if (!link->is_open() || !link->next_due) continue;
      add({std::max(*link->next_due, link->transfers[link->served].call_arrival()),
           island.window.end});
    }
  }
  std::ranges::sort(changes);
  Periods crowded;
  std::size_t pausing = 0;
  Nanos before = 0;
  for (const auto& [time, change] : changes) {
    if (pausing > few) crowded.add({before, time});
    pausing += change;
    before = time;
  }
  return crowded;
}

Lateness measure_lateness(const Island& island, Nanos flight) {
  std::vector<History> histories;
  histories.reserve(island.parties.size());
  for (const Island::Party& party : island.parties) histories.emplace_back(party, flight);
  // Where every rank only ever starts a collective, what seems its reaction is its computing.
  const Nanos reaction =
      std::min(usual_reaction(histories), std::max(2 * flight, 100 * microsecond));
  const Nanos prompt = 3 * reaction + 3 * microsecond;

  Lateness lateness{.island = &island, .step = reaction + flight, .flight = flight};
  const std::vector<Period> barriers = ends_of_rounds(island);
  for (std::size_t i = 0; i < histories.size(); ++i) {
    const Period window = island.parties[i].window;
    lateness.idleness.push_back(idleness_of(histories[i], window, prompt));
    if (!barriers.empty())
      lateness.behind_barriers.push_back(idleness_of(histories[i], window, prompt, barriers));
  }
  const Periods crowded =
      crowded_times(lateness, Among::all, few_of(island.parties.size()), prompt);
  ComputeGaps found = find_compute_gaps(island, histories, crowded, std::max(2 * prompt, flight));
  lateness.quiets = std::move(found.quiets);
  lateness.gaps = std::move(found.gaps);
  lateness.longest_wait = found.longest_wait;
  lateness.has_rests = found.has_rests;
  return lateness;
}

}  // namespace rdmascope::job
