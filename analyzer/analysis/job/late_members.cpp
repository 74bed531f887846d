// Says which ranks the slow parties are, and what they cost the job.
#include <map>
#include <optional>
#include <span>

#include "analysis/job/late_parties.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

/// In an all-to-all each rank's data is its own, so a late one shows even on a shared NIC.
std::optional<std::uint32_t> rank_behind(const std::vector<Pause>& delays) {
  std::map<std::uint32_t, Nanos> by_rank;
  for (const Pause& delay : delays) {
    if (!delay.is_call() && delay.link->tags.size() == 1)
      by_rank[delay.link->tags[0]] += delay.length();
  }
  const Nanos total = total_of(delays);
  for (const auto& [rank, own] : by_rank) {
    if (10 * own >= 9 * total) return rank;
  }
  return std::nullopt;
}

/// Whether few parties are in view, or their work is unlike.
bool has_poor_peers(const Island& island) {
  const std::size_t judged = island.judged_count();
  return (judged < 4 && judged < island.parties.size()) || island.hides_hops;
}

Straggler describe(const Job& job, const Island& island, const LateParty& late) {
  const Island::Party& party = island.parties[late.party];
  Straggler found;
  found.members = {party.member};
  found.rank = sole_rank(job, party.member);
  if (!found.rank && job.shape == Shape::all_to_all && job.numbering == Numbering::ranks &&
      !job.hides_ranks)
    found.rank = rank_behind(late.delays);
  found.out_of = party.window.length();
  found.cost = total_of(late.delays);
  // Scraps of time would hide how long it is usually late for.
  Nanos sum = 0;
  for (const Pause& delay : late.delays) {
    if (2 * sum < found.cost) found.usual = delay.length();
    if (10 * delay.length() < found.usual && found.times >= 3) break;
    sum += delay.length();
    ++found.times;
    cite(found, *delay.link, *delay.transfer);
  }
  found.weakly_compared = found.times < 5 || has_poor_peers(island);
  found.kind = !party.judged                           ? Straggler::Kind::out_of_view
               : found.usual <= 2 * island.clock_error ? Straggler::Kind::within_clock_error
                                                       : Straggler::Kind::slow_host;
  return found;
}

/// A quiet in which all only waited for a slow party is no compute gap.
Periods without_delays(const Periods& gaps, const std::vector<Pause>& delays) {
  Periods late;
  for (const Pause& delay : delays) late.add(delay);
  Periods kept;
  for (const Period gap : gaps.list()) {
    if (4 * late.overlap(gap) < 3 * gap.length()) kept.add(gap);
  }
  return kept;
}

}  // namespace

std::vector<Straggler> find_late_members(const Graph& graph, std::span<Lateness> islands) {
  std::vector<Straggler> found;
  for (Lateness& lateness : islands) {
    const Island& island = *lateness.island;
    std::vector<LateParty> late = find_late_parties(graph, lateness, islands);
    for (const LateParty& each : late) lateness.delays[each.party].clear();
    Nanos next_latest = 0;
    for (std::size_t i = 0; i < island.parties.size(); ++i) {
      if (island.parties[i].judged)
        next_latest = std::max(next_latest, total_of(lateness.delays[i]));
    }
    for (LateParty& each : late) {
      found.push_back(describe(graph.job, island, each));
      found.back().peers = next_latest;
      std::ranges::sort(each.delays, {}, &Pause::start);
      // A long wait for one that is out of view may stand in for the compute gap just before it.
      Periods gaps = without_delays(lateness.gaps, each.delays);
      if (island.parties[each.party].judged || 3 * gaps.list().size() > lateness.gaps.list().size())
        lateness.gaps = std::move(gaps);
      lateness.delays[each.party] = std::move(each.delays);
    }
  }
  return found;
}

}  // namespace rdmascope::job
