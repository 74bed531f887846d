// A party holds the job up while it pauses alone. When many pause at once they are computing, and a
// pause that others have at other times is a part of the program. Neither is anybody's fault.
#include <algorithm>
#include <array>
#include <utility>

#include "analysis/job/lateness.h"
#include "analysis/job/lengths.h"

namespace rdmascope::job {
namespace {

/// The pauses of some parties, to tell what is usual among them.
struct PausePool {
  std::size_t parties = 0;
  Lengths lengths;

  void add(const Idleness& idleness) {
    ++parties;
    for (const Pause& pause : idleness.pauses) lengths.add(pause.length());
  }
};

/// A party's sure pauses, without those that are usual in a pool that includes the party.
std::vector<Pause> unusual_pauses(const Idleness& idleness, Period window, const PausePool& pool,
                                  const Periods& all_computing) {
  PausePool own;
  own.add(idleness);
  own.lengths.seal();
  const auto is_usual = [&](Nanos length) {
    const Nanos reach = std::clamp(3 * pool.lengths.jitter_near(length), length / 16, length / 3);
    const std::size_t mine = own.lengths.around(length, reach).size();
    return is_common(pool.lengths.around(length, reach).size() - mine, pool.parties - 1, mine);
  };
  std::vector<Pause> pauses = idleness.sure_pauses();
  std::erase_if(pauses, [&](const Pause& pause) {
    // One that is always late seems to need the others' input, and to pause only from when they
    // have computed. If it takes twice as long as they do, that looks like their own pause.
    const bool had_its_turn =
        !pause.is_joined &&
        2 * all_computing.overlap({pause.silent_since, pause.start}) > pause.length();
    // One that began before the capture has no length to compare.
    return pause.ready > window.start && !had_its_turn &&
           (is_usual(pause.length()) || is_usual(pause.end - pause.ready));
  });
  return pauses;
}

/// Shortens each pause by its part in the `excused` times.
std::vector<Pause> beyond(std::vector<Pause> pauses, const Periods& excused) {
  for (Pause& pause : pauses) pause.start += excused.overlap(pause);
  std::erase_if(pauses, [](const Pause& pause) { return pause.length() <= least_pause; });
  return pauses;
}

/// Where few of a ring or an all-to-all are in view, one that is out of step computes alone too. A
/// slow one nearly always pauses with more received than sent, as its senders are a step ahead.
std::vector<Pause> pauses_behind(std::vector<Pause> pauses, Nanos step) {
  const auto is_long = [&](const Pause& pause) { return pause.length() > step; };
  const auto before = std::ranges::count_if(pauses, is_long);
  for (Pause& pause : pauses) pause.start = std::clamp(pause.behind_since, pause.start, pause.end);
  return 4 * std::ranges::count_if(pauses, is_long) >= 3 * before ? pauses : std::vector<Pause>{};
}

class DelayFinder {
 public:
  explicit DelayFinder(std::span<const Lateness> islands) {
    for (const Lateness& lateness : islands) {
      for (std::size_t i = 0; i < lateness.idleness.size(); ++i) {
        const Island::Party& party = lateness.island->parties[i];
        all_.add(lateness.idleness[i]);
        if (party.judged)
          by_role_[lateness.island->is_leaf(party) ? 1 : 0].add(lateness.idleness[i]);
      }
    }
    all_.lengths.seal();
    for (PausePool& pool : by_role_) pool.lengths.seal();
  }

  void find(Lateness& lateness) const {
    const Island& island = *lateness.island;
    const std::size_t judged = island.judged_count();
    const bool is_glimpse = island.is_glimpse();
    const Periods crowded = crowded_times(lateness, Among::all, few_of(island.parties.size()), 0);
    // One that is not in view may seem to pause while it waits.
    Periods excused =
        is_glimpse ? Periods{} : crowded_times(lateness, Among::judged, few_of(judged), 0);
    if (!island.is_symmetric()) excused.unite(crowded);
    // Outside the window, some were not watched.
    excused.unite(Periods::outside(island.window));
    Periods explained = crowded_times(lateness, Among::judged, 0, lateness.step);
    explained.unite(crowded);
    // A tree's leaves are half of it, and may compute apart from the rest.
    const Periods all_computing =
        island.is_symmetric() && !is_glimpse
            ? crowded
            : crowded_times(lateness, Among::all,
                            std::max<std::size_t>(2 * island.parties.size() / 3, 2), 0);

    lateness.delays.resize(island.parties.size());
    for (std::size_t i = 0; i < island.parties.size(); ++i) {
      if (!island.parties[i].judged) {
        lateness.delays[i] = beyond(lateness.idleness[i].sure_pauses(), explained);
        continue;
      }
      const bool is_leaf = island.is_leaf(island.parties[i]);
      // A leaf that is called ahead computes alone, unless another is in view.
      if (is_leaf && by_role_[1].parties == 1 && !lateness.has_rests) continue;
      const PausePool& like = by_role_[is_leaf ? 1 : 0];
      std::vector<Pause> pauses =
          unusual_pauses(lateness.idleness[i], island.parties[i].window,
                         like.parties > 1 || island.is_symmetric() ? like : all_, all_computing);
      if (is_glimpse) pauses = pauses_behind(std::move(pauses), lateness.step);
      lateness.delays[i] = beyond(std::move(pauses), excused);
    }
    // The one leaf in view of a tree, called ahead, is alone in every compute gap.
    lateness.tells_delays = island.shape == Shape::ring || island.parties.size() > 3 ||
                            lateness.has_rests || (island.parties.size() == 2 && judged == 2);
  }

 private:
  PausePool all_;
  /// Of those in view. A tree's inner nodes compute while they wait, and so are unlike its leaves.
  std::array<PausePool, 2> by_role_;
};

}  // namespace

void find_delays(std::span<Lateness> islands) {
  const DelayFinder finder{islands};
  for (Lateness& lateness : islands) finder.find(lateness);
}

}  // namespace rdmascope::job
