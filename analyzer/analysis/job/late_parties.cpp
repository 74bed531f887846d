#include "analysis/job/late_parties.h"

#include <cstdint>
#include <functional>
#include <numeric>

#include "analysis/job/lengths.h"
#include "analysis/job/outliers.h"

namespace rdmascope::job {
namespace {

std::vector<Nanos> lengths_of(const std::vector<Pause>& pauses) {
  std::vector<Nanos> lengths(pauses.size());
  std::ranges::transform(pauses, lengths.begin(), &Pause::length);
  std::ranges::sort(lengths, std::greater{});
  return lengths;
}

LateParty late_party(const Outlier& outlier, const std::vector<Pause>& pauses) {
  std::vector<Pause> delays = longest_first(pauses);
  for (std::size_t i = 0; i < delays.size(); ++i)
    delays[i].start = delays[i].end - outlier.excess[i];
  std::erase_if(delays, [](const Pause& each) { return each.length() == 0; });
  return {outlier.profile, longest_first(std::move(delays))};
}

/// One that only receives passes its data on unseen, and may be held up there.
bool may_be_blamed(const Island::Party& party) { return party.judged && !party.out.empty(); }

/// The mean number of transfers on a party's links while all of them were watched.
double steps_watched(const Island::Party& party) {
  const auto is_watched = [&](const Transfer& each) {
    return each.data.time >= party.window.start && each.data.time <= party.window.end;
  };
  double transfers = 1;
  for (const auto* links : {&party.in, &party.out}) {
    for (const Link* link : *links)
      transfers += static_cast<double>(std::ranges::count_if(link->transfers, is_watched));
  }
  return transfers / static_cast<double>(party.in.size() + party.out.size());
}

PauseProfile profile_of(const Island& island, std::size_t party, const Idleness& idleness) {
  PauseProfile profile{.silences = idleness.silences,
                       .watched = steps_watched(island.parties[party])};
  std::ranges::sort(profile.silences, std::greater{});
  profile.is_partial = !island.parties[party].judged;
  profile.may_do_less = profile.is_partial || !island.is_symmetric();
  if (profile.is_partial) {
    // Its short silences say nothing of the work that its long ones may hide.
    Lengths lengths;
    for (const Nanos each : profile.silences) lengths.add(each);
    lengths.seal();
    const Nanos least = lengths.prevailing() / (island.shape == Shape::ring ? 8 : 2);
    std::erase_if(profile.silences, [&](Nanos each) { return each < least; });
    return profile;
  }
  profile.pauses = lengths_of(idleness.sure_pauses());
  profile.possible = lengths_of(idleness.pauses);
  profile.is_leaf = island.is_leaf(island.parties[party]);
  // Those that a slow party feeds show all their work, but only in a whole job are they sure to be
  // in view. A tree's leaves always show theirs.
  const bool shows_work = profile.is_leaf || island.judged_count() == island.parties.size();
  if (shows_work && std::ranges::all_of(island.parties[party].out, &Link::due_is_firm)) {
    for (const Pause& each : idleness.pauses) profile.spells.push_back(each.end - each.ready);
    std::ranges::sort(profile.spells, std::greater{});
  }
  return profile;
}

/// The order in which a NIC sends its transfers moves a pause by less than a step.
Nanos usual_margin(const Lateness& lateness) {
  return std::max(2 * lateness.step / 3, least_pause);
}

/// A slow rank's senders get a step ahead of it. If they send no sooner than it does, all may have
/// been waiting at a barrier, for a rank that is out of view.
bool kept_senders_waiting(const std::vector<Pause>& delays) {
  const auto was_level = [](const Pause& each) {
    return !each.is_call() && each.link->due_is_firm && each.behind_since >= each.end;
  };
  return 2 * std::ranges::count_if(delays, was_level) <= std::ssize(delays);
}

/// Those whose pauses are longer than the others'. `strangers` are peers on other islands.
std::vector<LateParty> slow_workers(const Lateness& lateness, const std::vector<Idleness>& idleness,
                                    std::span<const PauseProfile> strangers, Nanos margin) {
  const Island& island = *lateness.island;
  std::vector<PauseProfile> profiles;
  for (std::size_t party = 0; party < idleness.size(); ++party) {
    profiles.push_back(profile_of(island, party, idleness[party]));
    profiles.back().may_be_named = may_be_blamed(island.parties[party]);
  }
  profiles.insert(profiles.end(), strangers.begin(), strangers.end());
  std::vector<LateParty> found;
  for (const Outlier& outlier : find_outliers(profiles, {margin})) {
    LateParty late = late_party(outlier, idleness[outlier.profile].sure_pauses());
    if (!island.is_glimpse() || island.shape != Shape::ring || kept_senders_waiting(late.delays))
      found.push_back(std::move(late));
  }
  return found;
}

/// The jitter of the pauses that take most of the time, which are the computing.
Nanos compute_jitter(const Lateness& lateness) {
  const bool has_enough = lateness.island->judged_count() >= 3;
  Lengths all;
  Nanos widest = 0;
  for (std::size_t party = 0; party < lateness.idleness.size(); ++party) {
    if (has_enough && !lateness.island->parties[party].judged) continue;
    Lengths own;
    for (const Pause& each : lateness.idleness[party].pauses) {
      own.add(each.length());
      all.add(each.length());
    }
    own.seal();
    widest = std::max(widest, own.jitter_near(own.prevailing()));
  }
  all.seal();
  // Among few, the spread of all includes the lateness of the slow one.
  return std::min(all.jitter_near(all.prevailing()), 2 * widest);
}

/// Those that pause alone for longer than the others do, among those in view or among all.
std::vector<LateParty> lone_pausers(const Lateness& lateness, bool in_view) {
  const Island& island = *lateness.island;
  if (!lateness.tells_delays) return {};
  std::vector<PauseProfile> profiles(island.parties.size());
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const Island::Party& party = island.parties[i];
    if (party.judged || !in_view) profiles[i].pauses = lengths_of(lateness.delays[i]);
    profiles[i].possible = profiles[i].pauses;
    profiles[i].may_be_named = in_view ? may_be_blamed(party) : !party.judged;
  }
  std::vector<LateParty> found;
  // The last to get its input is the last to begin, by a step or so.
  Allowance allowance{
      .margin = usual_margin(lateness),
      .starts = SIZE_MAX,
      .start_margin = std::max(lateness.step * (island.hides_hops ? 3 : 1), least_pause),
      .start_jitter = compute_jitter(lateness)};
  // In a tree the same holds for each chunk that passes through it.
  if (island.is_symmetric() && (!lateness.gaps.list().empty() || (in_view && island.is_glimpse())))
    allowance.starts = 2 * (lateness.gaps.list().size() + 1);
  const std::vector<Outlier> outliers = find_outliers(profiles, allowance, profiles.size());
  // Where a ring's data may be matched with the wrong calls, one that waits for a call seems slow
  // too.
  if (outliers.size() > 1 && island.shape == Shape::ring &&
      !std::ranges::all_of(island.links, &Link::is_indexed))
    return {};
  for (const Outlier& outlier : outliers) profiles[outlier.profile].pauses.clear();
  Nanos next = 0;
  for (const PauseProfile& each : profiles)
    next = std::max(next, std::reduce(each.pauses.begin(), each.pauses.end()));
  for (const Outlier& outlier : outliers) {
    // Where another is alone nearly as much, one of them is only ahead of the rest.
    if (!in_view || total_of(lateness.delays[outlier.profile]) > 2 * next)
      found.push_back(late_party(outlier, lateness.delays[outlier.profile]));
  }
  return found;
}

std::vector<LateParty> late_parties(const Lateness& lateness,
                                    std::span<const PauseProfile> strangers) {
  // Where a tree's receivers call ahead, a leaf's computing shows as pauses and a root's does not.
  // A root with one child looks like a leaf, so one peer is no measure.
  const Island& island = *lateness.island;
  const bool rests_often = lateness.has_rests && lateness.gaps.list().size() > 1;
  const bool can_compare =
      island.shape != Shape::tree || rests_often || island.judged_count() + strangers.size() > 2;
  std::vector<LateParty> slow;
  const Nanos margin = usual_margin(lateness);
  if (can_compare) slow = slow_workers(lateness, lateness.idleness, strangers, margin);
  std::vector<LateParty> lone = lone_pausers(lateness, true);
  std::erase_if(lone, [&](const LateParty& each) {
    return !can_compare && island.is_leaf(island.parties[each.party]);
  });
  // A trifle that one way finds must not hide what the next would.
  const auto is_trifle = [&](const LateParty& each) {
    return 25 * total_of(each.delays) < island.parties[each.party].window.length();
  };
  const auto try_next = [&](std::vector<LateParty> next) {
    if (std::ranges::all_of(slow, is_trifle) && !next.empty()) slow = std::move(next);
  };
  const auto is_lone = [&](const LateParty& each) {
    return std::ranges::count(lone, each.party, &LateParty::party) != 0;
  };
  // Where the two ways differ, one that pauses alone is the one that the job waits for.
  if (!std::ranges::all_of(lone, is_trifle) && std::ranges::none_of(slow, is_lone)) slow.clear();
  try_next(std::move(lone));
  // Behind a barrier all pause for as long as the slowest. Without one, whoever is late for a round
  // makes its receiver late for the next, and so stands out by this measure by no more than it
  // takes to send a round.
  const Nanos round = lateness.flight * std::ssize(island.links) / std::ssize(island.parties);
  try_next(slow_workers(lateness, lateness.behind_barriers, {}, std::max(margin, round)));
  if (slow.empty()) {
    slow = lone_pausers(lateness, false);
    try_next(awaited_out_of_view(lateness));
    return slow;
  }
  // Once it is known to be slow, all the time that it holds the job up alone is its cost, even in
  // pauses that were too short to count as evidence.
  for (LateParty& each : slow) {
    const std::vector<Pause>& alone = lateness.delays[each.party];
    if (lateness.tells_delays && 2 * total_of(alone) > 3 * total_of(each.delays))
      each.delays = longest_first(alone);
  }
  return slow;
}

/// A rank may wait unseen for another of its host, and then seems as slow as that one or slower.
void add_late_mates(const Graph& graph, const Lateness& lateness, std::vector<LateParty>& late) {
  const std::vector<Island::Party>& parties = lateness.island->parties;
  if (late.size() != 1 || graph.job.shape != Shape::all_to_all) return;
  const std::size_t first = late[0].party;
  if (!parties[first].judged) return;
  const Nanos cost = total_of(late[0].delays);
  for (std::size_t i = 0; i < parties.size(); ++i) {
    if (i != first && may_be_blamed(parties[i]) && 2 * total_of(lateness.delays[i]) > cost &&
        graph.may_share_host(parties[i].member, parties[first].member))
      late.push_back({i, longest_first(lateness.delays[i])});
  }
}

/// Peers for an island that has too few of its own in view.
std::vector<PauseProfile> strangers_to(const Lateness& own, std::span<const Lateness> all) {
  constexpr std::size_t most_strangers = 16;
  std::vector<PauseProfile> strangers;
  if (own.island->judged_count() >= 4) return strangers;
  for (const Lateness& other : all) {
    if (&other == &own) continue;
    for (std::size_t i = 0; i < other.idleness.size(); ++i) {
      if (strangers.size() == most_strangers) return strangers;
      if (other.island->parties[i].judged)
        strangers.push_back(profile_of(*other.island, i, other.idleness[i]));
    }
  }
  return strangers;
}

}  // namespace

std::vector<LateParty> find_late_parties(const Graph& graph, const Lateness& lateness,
                                         std::span<const Lateness> all) {
  std::vector<LateParty> late = late_parties(lateness, strangers_to(lateness, all));
  add_late_mates(graph, lateness, late);
  return late;
}

}  // namespace rdmascope::job
