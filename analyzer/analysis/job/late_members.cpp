// Picks out the parties whose lateness is more than the jitter that all of them have.
#include <map>
#include <optional>
#include <set>
#include <span>

#include "analysis/job/pace.h"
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
  Nanos after_entry = 0;
  Nanos entered = 0;
  for (const Delay& delay : delays) {
    lengths.push_back(delay.length());
    total += delay.length();
    const auto next = lateness.gaps.after(delay.start);
    const Nanos start = next == lateness.gaps.list().begin() ? 0 : std::prev(next)->end;
    // The last to enter a collective is late only against how the others were spread, unless it is
    // late again within it.
    const Nanos into = delay.start - start;
    if (collectives.insert(start).second) {
      if (into < 4 * delay.length()) others_spread += into;
      entered = (delay.ended_by_call ? delay.transfer->call : delay.transfer->data).time;
    } else if (entered != 0 && delay.start > entered) {
      after_entry += delay.length();
    }
  }
  if (lengths.size() < 3) return false;
  std::ranges::partial_sort(lengths, lengths.begin() + 2, std::greater{});
  const Nanos step = flight + lateness.reaction;
  const double spread_factor = island.parties.size() <= 8 ? 1.5 : 0.75;
  return 5 * (total - lengths[0] - lengths[1]) >= total &&
         2 * total >= 3 * step * static_cast<Nanos>(collectives.size()) &&
         (static_cast<double>(total) >= spread_factor * static_cast<double>(others_spread) ||
          2 * after_entry >= total);
}

/// The ranks of a ring or an all-to-all do the same work. One that computes alone, but for no
/// longer than the others do at other times, was only put out of step by somebody else.
bool is_only_out_of_step(Tally tally, const Island& island, const Lateness& lateness,
                         std::span<const Tally> punctual) {
  if ((island.shape != Shape::ring && island.shape != Shape::all_to_all) ||
      !island.parties[tally.party].judged) {
    return false;
  }
  std::vector<std::uint32_t> peers;
  std::vector<Nanos> own_times;
  for (const Tally other : punctual) {
    if (!island.parties[other.party].judged) continue;
    peers.push_back(other.party);
    own_times.push_back(lateness.own_time[other.party].least);
  }
  if (peers.size() < 3) return false;
  const Nanos beyond = lateness.own_time[tally.party].most - quantile(std::move(own_times), 0.5);
  return (island.shape == Shape::ring && 3 * beyond < tally.total) ||
         3 * most_excess(lateness, tally.party, peers) < tally.total;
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

Straggler describe(const Job& job, const Island& island, std::vector<Delay> delays, Tally tally) {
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

/// The latest party first.
std::vector<Tally> tallies_of(const std::vector<std::vector<Delay>>& delays) {
  std::vector<Tally> tallies(delays.size());
  for (std::uint32_t party = 0; party < tallies.size(); ++party) {
    tallies[party].party = party;
    for (const Delay& delay : delays[party]) tallies[party].total += delay.length();
  }
  std::ranges::stable_sort(tallies, std::greater{}, &Tally::total);
  return tallies;
}

/// Whether few parties are in view, or their work is unlike.
bool has_poor_peers(const Job& job, const Island& island) {
  const std::size_t judged = std::ranges::count_if(island.parties, &Island::Party::judged);
  const bool shares_hosts =
      job.hides_ranks ||
      std::ranges::any_of(job.members, [](const Member& each) { return each.ranks.size() > 1; });
  return (judged < 4 && judged < island.parties.size()) ||
         (job.shape == Shape::tree && shares_hosts);
}

/// Those that hold the job up alone, or with few others.
std::vector<Straggler> lone_holders(const Job& job, const Island& island, const Lateness& lateness,
                                    Nanos flight) {
  const auto is_judged = [&](Tally tally) { return island.parties[tally.party].judged; };
  const std::vector<Tally> tallies = tallies_of(lateness.delays);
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

  std::vector<Straggler> found;
  const auto add = [&](Tally tally, Straggler::Kind kind, Nanos next) {
    if (!is_habit(lateness.delays[tally.party], island, lateness, flight)) return;
    if (is_only_out_of_step(tally, island, lateness, std::span{peers}.subspan(count))) return;
    // One long stall on top of the jitter that all have is no habit.
    const Nanos longest =
        std::ranges::max(lateness.delays[tally.party], {}, &Delay::length).length();
    if (2 * (tally.total - longest) <= 3 * next) return;
    Straggler& late =
        found.emplace_back(describe(job, island, lateness.delays[tally.party], tally));
    late.kind = late.usual <= 2 * island.clock_error ? Straggler::Kind::within_clock_error : kind;
    // The next latest shows how much of it jitter alone may be.
    late.cost -= kind == Straggler::Kind::slow_host ? next : usual;
    late.peers = next;
    // Among ranks with much jitter, one is last a few times in a row by chance.
    const bool may_be_chance = late.times < 8 && tally.total < 10 * next;
    late.weakly_compared = may_be_chance || has_poor_peers(job, island);
  };
  for (std::size_t i = 0; i < count; ++i) {
    // One that only receives passes its data on unseen, and may be held up there.
    if (is_judged(peers[i]) && !island.parties[peers[i].party].out.empty())
      add(peers[i], Straggler::Kind::slow_host, peers[count].total);
  }
  if (found.empty() && !is_judged(tallies[0]))
    add(tallies[0], Straggler::Kind::out_of_view, tallies[1].total);
  return found;
}

Straggler slow_worker(const Job& job, const Island& island, const Pace& pace) {
  const std::vector<Tally> tallies = tallies_of(pace.delays);
  const auto own = std::ranges::find(tallies, pace.slow, &Tally::party);
  Straggler found = describe(job, island, pace.delays[pace.slow], *own);
  found.peers = tallies[own == tallies.begin() ? 1 : 0].total;
  found.weakly_compared = found.times < 5 || has_poor_peers(job, island);
  return found;
}

/// A quiet in which all only waited for a slow party is no compute gap.
Periods without_delays(const Periods& gaps, const std::vector<Delay>& delays) {
  Periods late;
  for (const Delay& delay : delays) late.add(delay);
  Periods kept;
  for (const Period gap : gaps.list()) {
    if (4 * late.overlap(gap) < 3 * gap.length()) kept.add(gap);
  }
  return kept;
}

}  // namespace

std::vector<Straggler> find_late_members(const Job& job, const Island& island, Lateness& lateness,
                                         Nanos flight) {
  if (!can_tell_lateness(island, lateness)) return {};
  std::vector<Straggler> holders = lone_holders(job, island, lateness, flight);
  std::optional<Pace> pace = compare_pace(island, lateness);
  if (!pace) return holders;
  const Straggler worker = slow_worker(job, island, *pace);
  const bool agree = !holders.empty() && holders[0].members == worker.members &&
                     holders[0].kind == worker.kind && 3 * holders[0].cost >= 2 * worker.cost;
  if (agree) return holders;
  lateness.gaps = without_delays(lateness.gaps, pace->delays[pace->slow]);
  lateness.delays = std::move(pace->delays);
  return {worker};
}

}  // namespace rdmascope::job
