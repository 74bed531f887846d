#include "analysis/job/verdicts.h"

#include <cstdlib>

#include "analysis/job/insert_sorted.h"

namespace rdmascope::job {
namespace {

/// A missed packet can put a ring's inputs out of step, and the neighbour of a slow host then seems
/// late by just as much.
bool echoes(const Graph& graph, const Straggler& late, const Straggler& slow) {
  const auto joins_them = [&](const Link& link) {
    return std::minmax(link.from, link.to) == std::minmax(late.members[0], slow.members[0]);
  };
  return graph.job.shape == Shape::ring && 20 * std::abs(late.usual - slow.usual) < slow.usual &&
         std::ranges::any_of(graph.links, joins_them);
}

}  // namespace

void settle_stragglers(Graph& graph) {
  std::vector<Straggler>& all = graph.job.stragglers;
  // Those behind a slow link finish late, and so start the next collective late.
  Nanos link_cost = 0;
  for (Straggler& each : all) {
    if (!each.is_of_link()) continue;
    link_cost = std::max(link_cost, each.cost);
    if (each.members.size() == 1) each.rank = sole_rank(graph.job, each.members[0]);
  }
  std::erase_if(
      all, [&](const Straggler& each) { return !each.is_of_link() && each.cost < 4 * link_cost; });
  std::ranges::stable_sort(all, std::greater{}, &Straggler::cost);
  // A slow host is late on each of its NICs.
  std::vector<Straggler> kept;
  for (Straggler& each : all) {
    const auto same = std::ranges::find_if(kept, [&](const Straggler& other) {
      const auto is_mate = [&](MemberId id) { return graph.may_share_host(id, each.members[0]); };
      return each.kind == Straggler::Kind::slow_host && other.kind == Straggler::Kind::slow_host &&
             std::ranges::all_of(other.members, is_mate);
    });
    // One that had few peers to compare may only have been compared with the slow one.
    const auto explains_it = [&](const Straggler& one) {
      return one.kind == Straggler::Kind::slow_host && each.kind == one.kind &&
             (each.weakly_compared || echoes(graph, each, one));
    };
    if (same == kept.end()) {
      if (std::ranges::any_of(kept, explains_it)) continue;
      kept.push_back(std::move(each));
    } else {
      same->members.push_back(each.members[0]);
      same->rank.reset();
    }
  }
  all = std::move(kept);
}

void cite(Suspect& suspect, const Link& link, const Transfer& transfer) {
  constexpr std::size_t most_frames = 12;
  for (const StreamId id : link.call_streams) insert_sorted(suspect.streams, id);
  for (const StreamId id : link.data_streams) insert_sorted(suspect.streams, id);
  for (const Moment moment : {transfer.call, transfer.data}) {
    suspect.span.include(moment);
    if (moment.frame != 0 && suspect.frames.size() < most_frames)
      suspect.frames.push_back(moment.frame);
  }
}

std::optional<std::uint32_t> sole_rank(const Job& job, MemberId member) {
  const std::vector<std::uint32_t>& ranks = job.members[member].ranks;
  if (job.numbering != Numbering::ranks || job.hides_ranks || ranks.size() != 1)
    return std::nullopt;
  return ranks[0];
}

}  // namespace rdmascope::job
