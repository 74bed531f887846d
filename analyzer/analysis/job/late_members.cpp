// Picks out the parties whose lateness is more than the jitter that all of them have.
#include <map>
#include <set>

#include "analysis/job/quantile.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

struct Tally {
  std::uint32_t party = 0;
  Nanos total = 0;
};

/// Whether the delays recur, and are more than a collective's own shape and jitter bring about.
bool is_habit(const std::vector<Delay>& delays, const Island& island, const Lateness& lateness,
              Nanos flight) {
  std::vector<Nanos> lengths;
  lengths.reserve(delays.size());
  std::set<Nanos> collectives;
  Nanos total = 0;
  Nanos others_spread = 0;
  for (const Delay& delay : delays) {
    lengths.push_back(delay.length());
    total += delay.length();
    const auto next = lateness.gaps.after(delay.start);
    const Nanos start = next == lateness.gaps.list().begin() ? 0 : std::prev(next)->end;
    // The last to enter a collective is late only against how the others were spread.
    const Nanos into = delay.start - start;
    if (collectives.insert(start).second && into < 4 * delay.length()) others_spread += into;
  }
  if (lengths.size() < 3) return false;
  std::ranges::partial_sort(lengths, lengths.begin() + 2, std::greater{});
  const Nanos step = flight + lateness.reaction;
  const double spread_factor = island.parties.size() <= 8 ? 1.5 : 0.75;
  return 5 * (total - lengths[0] - lengths[1]) >= total &&
         2 * total >= 3 * step * static_cast<Nanos>(collectives.size()) &&
         static_cast<double>(total) >= spread_factor * static_cast<double>(others_spread);
}

/// The ranks of a ring do the same work. One that computes alone, but for no longer than the others
/// do at other times, was only put out of step by somebody else.
bool is_only_out_of_step(Tally tally, const Island& island, const Lateness& lateness) {
  if (island.shape != Shape::ring || !island.parties[tally.party].judged) return false;
  std::vector<Nanos> others;
  for (std::uint32_t party = 0; party < island.parties.size(); ++party) {
    if (party != tally.party && island.parties[party].judged)
      others.push_back(lateness.own_time[party].least);
  }
  return others.size() >= 3 &&
         3 * (lateness.own_time[tally.party].most - quantile(std::move(others), 0.5)) < tally.total;
}

/// In an all-to-all each rank's data is its own, so a late one shows even on a shared NIC.
std::optional<std::uint32_t> rank_behind(const std::vector<Delay>& delays, Nanos total) {
  std::map<std::uint32_t, Nanos> by_rank;
  for (const Delay& delay : delays) {
    if (!delay.ended_by_call && delay.link->tags.size() == 1)
      by_rank[delay.link->tags[0]] += delay.length();
  }
  for (const auto& [rank, own] : by_rank) {
    if (10 * own >= 9 * total) return rank;
  }
  return std::nullopt;
}

Straggler describe(const Job& job, const Island& island, const Lateness& lateness, Tally tally) {
  std::vector<Delay> delays = lateness.delays[tally.party];
  const MemberId member = island.parties[tally.party].member;
  Straggler found;
  found.members = {member};
  found.rank = sole_rank(job, member);
  if (!found.rank && job.shape == Shape::all_to_all && job.numbering == Numbering::ranks &&
      !job.hides_ranks)
    found.rank = rank_behind(delays, tally.total);
  found.cost = tally.total;
  found.out_of = island.window.length();
  std::ranges::stable_sort(delays, std::greater{}, &Delay::length);
  // Scraps of time between the others' holds would hide how long it is usually late for.
  Nanos sum = 0;
  for (const Delay& delay : delays) {
    if (2 * sum < tally.total) found.usual = delay.length();
    if (10 * delay.length() < found.usual) break;
    sum += delay.length();
    ++found.times;
    cite(found, *delay.link, *delay.transfer);
  }
  return found;
}

}  // namespace

std::vector<Straggler> find_late_members(const Job& job, const Island& island,
                                         const Lateness& lateness, Nanos flight) {
  if (!can_tell_lateness(island, lateness)) return {};
  const auto is_judged = [&](Tally tally) { return island.parties[tally.party].judged; };
  std::vector<Tally> tallies(island.parties.size());
  for (std::uint32_t party = 0; party < tallies.size(); ++party) {
    tallies[party].party = party;
    for (const Delay& delay : lateness.delays[party]) tallies[party].total += delay.length();
  }
  std::ranges::stable_sort(tallies, std::greater{}, &Tally::total);
  const std::size_t judged = std::ranges::count_if(tallies, is_judged);
  std::vector<Tally> peers = tallies;
  if (judged >= 4) std::erase_if(peers, [&](Tally tally) { return !is_judged(tally); });
  if (peers.size() < 2) return {};

  const Nanos usual = peers.size() > 2 ? peers[peers.size() / 2].total : 0;
  std::size_t count = 1;
  const auto stand_out = [&] {
    return peers[count - 1].total - usual > 3 * (peers[count].total - usual) &&
           2 * peers[count - 1].total > 3 * peers[count].total;
  };
  while (count <= few_of(peers.size()) && !stand_out()) ++count;
  if (count > few_of(peers.size())) count = 0;

  const bool shares_hosts =
      job.hides_ranks ||
      std::ranges::any_of(job.members, [](const Member& each) { return each.ranks.size() > 1; });
  std::vector<Straggler> found;
  const auto add = [&](Tally tally, Straggler::Kind kind, Nanos next) {
    if (!is_habit(lateness.delays[tally.party], island, lateness, flight)) return;
    if (is_only_out_of_step(tally, island, lateness)) return;
    // One long stall on top of the jitter that all have is no habit.
    const Nanos longest =
        std::ranges::max(lateness.delays[tally.party], {}, &Delay::length).length();
    if (2 * (tally.total - longest) <= 3 * next) return;
    Straggler& late = found.emplace_back(describe(job, island, lateness, tally));
    late.kind = late.usual <= 2 * island.clock_error ? Straggler::Kind::within_clock_error : kind;
    // The next latest shows how much of it jitter alone may be.
    late.cost -= kind == Straggler::Kind::slow_host ? next : usual;
    late.peers = next;
    // Among ranks with much jitter, one is last a few times in a row by chance.
    const bool may_be_chance = late.times < 8 && tally.total < 10 * next;
    late.weakly_compared = may_be_chance || (judged < 4 && judged < tallies.size()) ||
                           (job.shape == Shape::tree && shares_hosts);
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (is_judged(peers[i])) add(peers[i], Straggler::Kind::slow_host, peers[count].total);
  }
  if (found.empty() && !is_judged(tallies[0]))
    add(tallies[0], Straggler::Kind::out_of_view, tallies[1].total);
  return found;
}

}  // namespace rdmascope::job
