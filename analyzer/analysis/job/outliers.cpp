#include "analysis/job/outliers.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "analysis/job/lateness.h"
#include "analysis/job/lengths.h"
#include "analysis/job/quantile.h"

namespace rdmascope::job {
namespace {

/// The evidence is the sum of a party's excesses, each in multiples of the jitter. As one pause
/// counts for only so much, it takes three at least.
constexpr double most_evidence_of_a_pause = 5;
constexpr double least_evidence = 12;

using PeerList = std::vector<const PauseProfile*>;

/// What a peer has at the place where `own` has its `index`th, allowing for a longer or a shorter
/// capture.
Nanos counterpart(const std::vector<Nanos>& lengths, const PauseProfile& peer,
                  const PauseProfile& own, std::size_t index, Nanos beyond_the_end = 0) {
  const double scale = peer.watched / own.watched;
  const auto place = static_cast<std::size_t>(static_cast<double>(index) * scale);
  return place < lengths.size() ? lengths[place] : beyond_the_end;
}

/// The parties that may be named, by how far their pauses outlast those of most of the others.
std::vector<std::pair<Nanos, std::size_t>> standings(std::span<const PauseProfile> profiles) {
  std::vector<std::vector<Nanos>> places;
  std::size_t candidates = 0;
  for (const PauseProfile& each : profiles) {
    if (!each.may_be_named) continue;
    ++candidates;
    places.resize(std::max(places.size(), each.pauses.size()));
    for (std::size_t i = 0; i < each.pauses.size(); ++i) places[i].push_back(each.pauses[i]);
  }
  const std::size_t few = few_of(candidates);
  std::vector<Nanos> usual(places.size());
  for (std::size_t i = 0; i < places.size() && places[i].size() > few; ++i) {
    std::ranges::nth_element(places[i], places[i].begin() + few, std::greater{});
    usual[i] = places[i][few];
  }
  std::vector<std::pair<Nanos, std::size_t>> found;
  for (std::size_t index = 0; index < profiles.size(); ++index) {
    const std::vector<Nanos>& own = profiles[index].pauses;
    if (!profiles[index].may_be_named) continue;
    Nanos sum = 0;
    // One long stall is no habit.
    for (std::size_t i = 1; i < own.size(); ++i) sum += std::max<Nanos>(own[i] - usual[i], 0);
    found.emplace_back(sum, index);
  }
  std::ranges::sort(found, std::greater{});
  return found;
}

/// Two long stalls and some scraps are no habit.
bool is_habit(std::vector<Nanos> excess) {
  std::ranges::sort(excess, std::greater{});
  const Nanos total = std::reduce(excess.begin(), excess.end());
  return excess.size() > 2 && 5 * (total - excess[0] - excess[1]) >= total;
}

class PeerGroup {
 public:
  PeerGroup(PeerList peers, Allowance allowance) : peers_{std::move(peers)}, allowance_{allowance} {
    for (const PauseProfile* peer : peers_) {
      whole_peers_ += peer->is_partial ? 0 : 1;
      for (const Nanos length : peer->possible) lengths_.add(length);
    }
    // With no other in view, their silences must show the jitter.
    for (const PauseProfile* peer : whole_peers_ == 0 ? peers_ : PeerList{}) {
      for (const Nanos length : peer->silences) lengths_.add(length);
    }
    lengths_.seal();
  }

  /// Empty unless the evidence is enough.
  std::vector<Nanos> excess_of(const PauseProfile& own) const {
    Lengths mine;
    for (const Nanos length : own.pauses) mine.add(length);
    mine.seal();
    std::vector<Nanos> excess(own.pauses.size());
    double evidence = 0;
    for (std::size_t i = 0; i < excess.size(); ++i) {
      const Nanos length = own.pauses[i];
      const Nanos usual = std::max(among_peers(&PauseProfile::pauses, own, i, 1),
                                   among_peers(&PauseProfile::possible, own, i, 0.7));
      const Nanos bar = std::max(usual, most_hidden(own, i));
      const bool may_be_start = i < allowance_.starts;
      const Nanos margin = may_be_start ? allowance_.start_margin : allowance_.margin;
      if (length <= bar + margin) continue;
      // Having more pauses of an ordinary length proves nothing, since waits may hide the others'.
      const std::size_t theirs = whole_peers_ != 0 ? lengths_.count_like(length) : 0;
      if (is_common(theirs, whole_peers_, mine.count_like(length))) continue;
      const Nanos peers_jitter = std::max({lengths_.jitter_near(bar), bar / 32,
                                           may_be_start ? allowance_.start_jitter : 0, margin / 2});
      // Few pauses of the peers may be alike by chance, but lateness need not be regular.
      const Nanos jitter = std::clamp(mine.jitter_near(length), peers_jitter, 5 * peers_jitter);
      const double jitters =
          static_cast<double>(length - bar - margin) / static_cast<double>(jitter);
      evidence += std::min(jitters, most_evidence_of_a_pause);
      // An excess within the jitter adds to the evidence if there are many, but not to the cost.
      // Peers that hardly pause do their work while they wait, and only the bar says how much.
      if (jitters >= 1 || jitter == margin / 2)
        excess[i] = length - (8 * usual > bar ? usual : bar);
    }
    return evidence >= least_evidence && is_habit(excess) ? excess : std::vector<Nanos>{};
  }

 private:
  /// A quantile of what the peers have in one of their lists, at the place of `own`'s `index`th.
  Nanos among_peers(std::vector<Nanos> PauseProfile::*list, const PauseProfile& own,
                    std::size_t index, double share) const {
    std::vector<Nanos> lengths;
    for (const PauseProfile* peer : peers_) {
      if (!(peer->*list).empty()) lengths.push_back(counterpart(peer->*list, *peer, own, index));
    }
    return quantile(std::move(lengths), share);
  }

  /// How long the peers' work can have been where waits hid it. Those that wait for a slow party
  /// are silent for as long as it is, but some others are not.
  Nanos most_hidden(const PauseProfile& own, std::size_t index) const {
    std::vector<Nanos> lengths;
    for (const PauseProfile* peer : peers_) {
      const bool is_like = peer->is_leaf == own.is_leaf && !peer->spells.empty();
      const std::vector<Nanos>& bounds = is_like ? peer->spells : peer->silences;
      if (bounds.empty()) continue;
      const Nanos usual = peer->may_do_less ? bounds[bounds.size() / 2] : 0;
      // The start or the end of the capture may have cost it one.
      lengths.push_back(counterpart(bounds, *peer, own, index - (index != 0 ? 1 : 0), usual));
    }
    return quantile(std::move(lengths), 0.25);
  }

  PeerList peers_;
  std::size_t whole_peers_ = 0;
  Allowance allowance_;
  Lengths lengths_;
};

}  // namespace

std::vector<Outlier> find_outliers(std::span<const PauseProfile> profiles, Allowance allowance,
                                   std::size_t most) {
  const auto order = standings(profiles);
  if (order.empty() || profiles.size() < 2) return {};
  const std::size_t few = std::min(most, few_of(order.size()));
  std::size_t count = 1;
  while (count <= few && count < order.size() && order[count - 1].first < 3 * order[count].first)
    ++count;
  if (count > few) count = 1;

  std::vector<bool> is_suspect(profiles.size());
  for (std::size_t i = 0; i < count; ++i) is_suspect[order[i].second] = true;
  PeerList peers;
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    if (!is_suspect[i]) peers.push_back(&profiles[i]);
  }
  const PeerGroup group{std::move(peers), allowance};
  std::vector<Outlier> outliers;
  for (std::size_t i = 0; i < count; ++i) {
    std::vector<Nanos> excess = group.excess_of(profiles[order[i].second]);
    if (excess.empty()) break;
    outliers.push_back({order[i].second, std::move(excess)});
  }
  return outliers;
}

}  // namespace rdmascope::job
