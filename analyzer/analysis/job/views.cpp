// What the captures show of a job. A member whose input is partly out of sight looks late whenever
// it waits, so only one that is wholly in view may be blamed.
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "analysis/job/graph.h"
#include "analysis/job/insert_sorted.h"

namespace rdmascope::job {
namespace {

struct Neighbours {
  std::set<MemberId> in;
  std::set<MemberId> out;
  std::set<MemberId> all;
  std::size_t links_in = 0;
  std::size_t links_out = 0;
};

std::vector<Neighbours> neighbours_in(const Graph& graph) {
  std::vector<Neighbours> found(graph.job.members.size());
  for (const Link& link : graph.links) {
    if (link.from == link.to) continue;
    found[link.to].in.insert(link.from);
    found[link.to].all.insert(link.from);
    ++found[link.to].links_in;
    found[link.from].out.insert(link.to);
    found[link.from].all.insert(link.to);
    ++found[link.from].links_out;
  }
  return found;
}

/// The distance between the members' first ranks, if it is even and leaves no room before them.
std::optional<std::uint32_t> rank_spacing(const Job& job, const std::set<MemberId>& members) {
  std::set<std::uint32_t> firsts;
  for (const MemberId id : members) {
    if (job.members[id].ranks.empty()) return std::nullopt;
    firsts.insert(job.members[id].ranks[0]);
  }
  if (firsts.size() < 2) return std::nullopt;
  const std::uint32_t spacing = *std::next(firsts.begin()) - *firsts.begin();
  std::uint32_t expected = *firsts.begin() % spacing;
  for (const std::uint32_t first : firsts) {
    if (first != std::exchange(expected, expected + spacing)) return std::nullopt;
  }
  return spacing;
}

/// The mean of the middle half. Unlike a median, it is finer than the times' resolution.
Nanos midmean(std::vector<Nanos> times) {
  std::ranges::sort(times);
  const auto middle =
      std::span{times}.subspan(times.size() / 4, times.size() - times.size() / 4 * 2);
  return std::reduce(middle.begin(), middle.end()) / std::ssize(middle);
}

/// The one of two hosts on which a capture of their links was taken, if its ACKs come far sooner.
std::optional<MemberId> capturing_end(const std::vector<Link*>& links) {
  std::map<MemberId, std::vector<Nanos>> delays;
  for (const Link* link : links) {
    if (link->views.size() != 1) return std::nullopt;
    for (const Transfer& each : link->transfers) {
      if (each.call_acked != 0) delays[link->from].push_back(each.call_acked - each.call.time);
      if (each.data_acked != 0 && each.data_end != 0)
        delays[link->to].push_back(each.data_acked - each.data_end);
    }
  }
  if (delays.size() != 2) return std::nullopt;
  std::pair near{midmean(delays.begin()->second), delays.begin()->first};
  std::pair far{midmean(delays.rbegin()->second), delays.rbegin()->first};
  if (far < near) std::swap(near, far);
  return far.first > 3 * near.first + microsecond ? std::optional{near.second} : std::nullopt;
}

/// Marks the members that one capture shows wholly, given the links of one part that it holds.
void mark_covered(Job& job, const std::vector<Link*>& links,
                  const std::vector<Neighbours>& neighbours) {
  std::set<MemberId> seen;
  std::set<MemberId> common{links[0]->from, links[0]->to};
  for (const Link* link : links) {
    seen.insert({link->from, link->to});
    std::erase_if(common, [&](MemberId id) { return id != link->from && id != link->to; });
  }
  const auto is_lone = [&](MemberId id) { return neighbours[id].all.size() <= 1; };
  if (common.size() == 2 && !std::ranges::all_of(common, is_lone)) {
    // The one with other peers would show those too.
    std::erase_if(common, std::not_fn(is_lone));
    if (common.empty()) return;
  }
  // The capture of a tree's leaf or root shows one peer, and looks like that of a job of two.
  const bool are_0_and_1 = job.numbering == Numbering::ranks && job.members.size() == 2 &&
                           rank_spacing(job, common) == 1U;
  if (common.size() == 2 && !are_0_and_1) {
    if (const std::optional<MemberId> end = capturing_end(links)) common = {*end};
  }
  for (Link* link : links) {
    const Vantage own = common.size() != 1            ? Vantage::between
                        : common.contains(link->from) ? Vantage::sender
                                                      : Vantage::receiver;
    link->vantage = std::max(link->vantage, own);
  }
  if (common.size() == 1) {
    // It was taken on that host.
    job.members[*common.begin()].in_view = true;
  } else if (common.size() == 2) {
    const bool whole = links[0]->views.size() > 1 || are_0_and_1;
    for (const MemberId id : common) job.members[id].in_view |= whole;
  } else {
    // A mirror may cover some hosts only. The others then have fewer peers, or gaps in their ranks.
    std::size_t most_peers = 0;
    for (const MemberId id : seen) most_peers = std::max(most_peers, neighbours[id].all.size());
    const bool complete = rank_spacing(job, seen).has_value();
    for (const MemberId id : seen) {
      const Neighbours& own = neighbours[id];
      job.members[id].in_view |= job.shape == Shape::all_to_all ? own.all.size() == most_peers
                                 : job.shape == Shape::ring     ? own.in.size() == own.out.size()
                                                                : complete;
    }
  }
}

/// Whether the parts are trees that run side by side, one on each of the hosts' NICs, and so have
/// their ranks spaced alike. Otherwise they are pieces of one that passes from NIC to NIC.
bool are_parts_alike(const Graph& graph) {
  if (graph.job.numbering != Numbering::ranks) return false;
  std::map<MemberId, std::vector<std::uint32_t>> ranks;
  for (MemberId id = 0; id < graph.parts.size(); ++id) {
    const Member& member = graph.job.members[id];
    if (!member.ranks.empty()) insert_sorted(ranks[graph.parts[id]], member.ranks[0]);
  }
  std::set<std::vector<std::uint32_t>> spacings;
  for (auto& [part, own] : ranks) {
    const std::uint32_t first = own[0];
    for (std::uint32_t& rank : own) rank -= first;
    spacings.insert(std::move(own));
  }
  return spacings.size() == 1;
}

bool hides_ranks(const Graph& graph, bool one_view_has_parts) {
  const Job& job = graph.job;
  if (job.numbering != Numbering::ranks) return false;
  std::set<std::uint32_t> ranks;
  for (const Member& member : job.members) ranks.insert(member.ranks.begin(), member.ranks.end());
  // Parts that no packet joins are joined within their hosts.
  const bool has_parts = std::ranges::max(graph.parts) != 0;
  if (job.is_wholly_in_view()) return has_parts || *ranks.rbegin() >= ranks.size();
  if (job.shape != Shape::ring) {
    std::uint32_t spacing = 0;
    for (const std::uint32_t rank : ranks) spacing = std::gcd(spacing, rank - *ranks.begin());
    return one_view_has_parts || (ranks.size() > 2 && spacing > 1);
  }
  // In a part of a ring, only ranks that follow one another show that there are none between.
  return ranks.size() > 1 && std::ranges::none_of(graph.links, [&](const Link& link) {
           return !link.tags.empty() && !link.to_ranks.empty() &&
                  (link.to_ranks[0] == link.tags[0] + 1 || link.to_ranks[0] == 0);
         });
}

}  // namespace

bool Graph::may_share_host(MemberId a, MemberId b) const {
  // In an all-to-all, only those that have NVLink between them exchange no packets.
  const auto joins_them = [&](const Link& link) {
    return std::minmax(link.from, link.to) == std::minmax(a, b);
  };
  if (job.shape == Shape::all_to_all) return std::ranges::none_of(links, joins_them);
  // A host's NICs may each carry a ring or a tree of their own, which its capture shows together.
  std::set<std::uint32_t> showing_a;
  for (const Link& link : links) {
    if (link.from == a || link.to == a) showing_a.insert(link.views.begin(), link.views.end());
  }
  const auto is_shown_too = [&](std::uint32_t view) { return showing_a.contains(view); };
  return parts[a] != parts[b] && std::ranges::any_of(links, [&](const Link& link) {
           return (link.from == b || link.to == b) && std::ranges::any_of(link.views, is_shown_too);
         });
}

void apply_views(Graph& graph, std::span<const View> views) {
  std::map<HostPair, std::vector<std::uint32_t>> showing;
  for (std::uint32_t index = 0; index < views.size(); ++index) {
    for (const HostPair& pair : views[index].pairs) showing[pair].push_back(index);
  }
  std::map<std::pair<std::uint32_t, MemberId>, std::vector<Link*>> shown;
  for (Link& link : graph.links) {
    for (const auto& [from, to] : link.paths) {
      for (const std::uint32_t index : showing[std::minmax(from, to)])
        insert_sorted(link.views, index);
    }
    if (link.views.empty()) link.views = {0};
    link.clock = views[link.views[0]].clock;
    link.watched = {latest_time, 0};
    for (const std::uint32_t index : link.views) {
      const View& view = views[index];
      link.watched = {std::min(link.watched.start, view.start),
                      std::max(link.watched.end, view.end)};
      link.reliable &= view.clock == link.clock;
      shown[{index, graph.parts[link.from]}].push_back(&link);
    }
  }
  Job& job = graph.job;
  const std::vector<Neighbours> neighbours = neighbours_in(graph);
  for (const auto& [where, links] : shown) mark_covered(job, links, neighbours);
  for (MemberId id = 0; id < job.members.size(); ++id) {
    const Neighbours& own = neighbours[id];
    // In a ring, the two neighbours' captures show all of the member between them.
    job.members[id].in_view |= job.shape == Shape::ring && own.in.size() == 1 &&
                               own.out.size() == 1 && own.all.size() == 2 &&
                               own.links_in == own.links_out;
    // One that only sends gets its input by some way that the network does not show.
    job.members[id].in_view &= own.links_in != 0;
  }
  for (const Link& link : graph.links) {
    for (const MemberId id : {link.from, link.to}) job.members[id].is_patchy |= !link.reliable;
  }
  const auto same_view = [](const auto& a, const auto& b) {
    return a.first.first == b.first.first;
  };
  const bool one_view_has_parts = std::ranges::adjacent_find(shown, same_view) != shown.end();
  job.hides_ranks = hides_ranks(graph, one_view_has_parts);
  if (job.shape == Shape::tree && one_view_has_parts && !are_parts_alike(graph)) {
    for (Member& member : job.members) member.in_view = false;
  }
}

}  // namespace rdmascope::job
