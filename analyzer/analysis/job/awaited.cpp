// Finds waits that lead out of the capture. Those in view have ended their computing, no data
// moves, and at last a party that is out of view calls or sends.
#include <algorithm>

#include "analysis/job/late_parties.h"
#include "analysis/job/lengths.h"

namespace rdmascope::job {
namespace {

/// The least wait that the ranks' jitter cannot explain. Nothing if those in view show too little
/// of their computing, which would then pass for waiting.
std::optional<Nanos> least_wait(const Lateness& lateness, const Periods& computing) {
  const Island& island = *lateness.island;
  if (20 * computing.overlap(island.window) < island.window.length()) return std::nullopt;
  Lengths lengths;
  for (std::size_t i = 0; i < island.parties.size(); ++i) {
    if (!island.parties[i].judged) continue;
    for (const Pause& pause : lateness.idleness[i].pauses) lengths.add(pause.length());
  }
  lengths.seal();
  const Nanos compute = lengths.prevailing();
  return std::max({4 * lengths.jitter_near(compute), compute / 8, 8 * lateness.step});
}

}  // namespace

std::vector<LateParty> awaited_out_of_view(const Lateness& lateness) {
  const Island& island = *lateness.island;
  const Periods computing = crowded_times(lateness, Among::judged, 0, 0);
  const std::optional<Nanos> least = least_wait(lateness, computing);
  if (!least) return {};

  std::vector<std::pair<const Pause*, std::size_t>> unseen;
  for (std::size_t i = 0; i < island.parties.size(); ++i) {
    if (island.parties[i].judged) continue;
    for (const Pause& pause : lateness.idleness[i].pauses) unseen.emplace_back(&pause, i);
  }
  const auto end_of = [](const auto& each) { return each.first->end; };
  std::ranges::stable_sort(unseen, {}, end_of);

  std::vector<LateParty> parties(island.parties.size());
  for (const Period quiet : lateness.quiets.list()) {
    Period wait = quiet.common_with(island.window);
    auto own = computing.after(wait.start);
    for (; own != computing.list().end() && own->start < wait.end; ++own) wait.start = own->end;
    if (wait.length() < *least) continue;
    const auto ender = std::ranges::lower_bound(unseen, wait.end - wait.length() / 8, {}, end_of);
    if (ender == unseen.end() || ender->first->end > wait.end) continue;
    LateParty& late = parties[ender->second];
    late.party = ender->second;
    late.delays.push_back(*ender->first);
    late.delays.back().start = wait.start;
  }
  const auto cost = [](const LateParty& each) { return total_of(each.delays); };
  LateParty& most = *std::ranges::max_element(parties, {}, cost);
  if (most.delays.size() < 3) return {};
  return {{most.party, longest_first(std::move(most.delays))}};
}

}  // namespace rdmascope::job
