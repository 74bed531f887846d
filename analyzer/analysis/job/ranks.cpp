// From connections between addresses to jobs of ranks. A record names only the sender's rank, so a
// receiver is known by what it sends itself.
#include <map>
#include <set>
#include <utility>

#include "analysis/job/graph.h"
#include "analysis/job/insert_sorted.h"
#include "analysis/job/nics.h"

namespace rdmascope::job {
namespace {

using Tags = std::vector<std::uint32_t>;

/// Joins the NICs from which one rank sends. False if the numbers cannot be those of one
/// communicator.
bool join_by_rank(const Graph& graph, const Nics& nics, DisjointSets& groups) {
  std::vector<Tags> tags(nics.size());
  for (const Link& link : graph.links) {
    for (const std::uint32_t tag : link.tags)
      insert_sorted(tags[groups.of(nics.sender(link))], tag);
  }
  DisjointSets joined = groups;
  std::map<std::uint32_t, std::uint32_t> owners;
  for (std::uint32_t nic = 0; nic < nics.size(); ++nic) {
    for (const std::uint32_t tag : tags[nic]) {
      const std::uint32_t owner = owners.try_emplace(tag, nic).first->second;
      if (tags[owner] != tags[nic]) return false;
      joined.join(owner, nic);
    }
  }
  for (const Link& link : graph.links) {
    const std::uint32_t from = nics.sender(link);
    const std::uint32_t to = nics.receiver(link);
    if (joined.of(from) == joined.of(to) && groups.of(from) != groups.of(to)) return false;
  }
  groups = std::move(joined);
  return true;
}

/// A ring may enter a host by one NIC and leave by another, with NVLink between. If every hop is
/// like that and the senders' ranks are evenly spaced, each receiver belongs to the next sender.
void join_across_hosts(const Graph& graph, const Nics& nics, std::size_t captures,
                       DisjointSets& groups) {
  std::map<std::uint32_t, std::pair<std::uint32_t, std::uint32_t>> hops;
  std::set<std::uint32_t> ends;
  for (const Link& link : graph.links) {
    if (link.tags.size() != 1) return;
    const std::pair hop{groups.of(nics.sender(link)), groups.of(nics.receiver(link))};
    if (hops.try_emplace(link.tags[0], hop).first->second != hop) return;
    ends.insert({hop.first, hop.second});
  }
  if (hops.size() < 2 || ends.size() != 2 * hops.size()) return;
  const std::uint32_t first = hops.begin()->first;
  const std::uint32_t spacing = std::next(hops.begin())->first - first;
  std::uint32_t expected = first;
  for (const auto& [tag, hop] : hops) {
    if (tag != std::exchange(expected, expected + spacing)) return;
  }
  const bool closes =
      first < spacing && hops.size() > 2 && (captures == 1 || captures >= hops.size());
  for (const auto& [tag, hop] : hops) {
    const auto next = hops.find(tag + spacing);
    if (next != hops.end() || closes)
      groups.join(hop.second, (next != hops.end() ? next : hops.begin())->second.first);
  }
}

/// Whether two members send to the same four or more, as a host's NICs do in an all-to-all.
bool has_twins(const std::set<std::pair<MemberId, MemberId>>& arcs, std::size_t members) {
  std::vector<std::vector<MemberId>> receivers(members);
  for (const auto& [from, to] : arcs) receivers[from].push_back(to);
  std::erase_if(receivers, [](const auto& each) { return each.size() < 4; });
  std::ranges::sort(receivers);
  return std::ranges::adjacent_find(receivers) != receivers.end();
}

Shape shape_of(const Graph& graph) {
  std::set<std::pair<MemberId, MemberId>> arcs;
  for (const Link& link : graph.links) {
    if (link.from != link.to) arcs.emplace(link.from, link.to);
  }
  const std::size_t members = graph.job.members.size();
  if (members <= 2) return Shape::pair;
  std::vector<std::size_t> peers(members);
  std::size_t mutual = 0;
  for (const auto& [from, to] : arcs) {
    ++peers[from];
    mutual += arcs.contains({to, from}) ? 1 : 0;
  }
  // In NCCL's two trees a rank has at most two parents and four children.
  constexpr std::size_t most_tree_peers = 6;
  const std::size_t most_peers = std::ranges::max(peers);
  if (most_peers > most_tree_peers || (members > 3 && arcs.size() == members * (members - 1)))
    return Shape::all_to_all;
  // Captures on two hosts of an all-to-all show each of them sending to all the others.
  if (has_twins(arcs, members) || (members > 4 && std::ranges::count(peers, members - 1) > 1))
    return Shape::all_to_all;
  if (mutual == 0) return Shape::ring;
  // A collective that stopped on its way up a tree has calls both ways all the same.
  if (mutual != arcs.size()) return Shape::mixed;
  if (most_peers == 2 && std::ranges::min(peers) == 2)
    return members > 3 ? Shape::ring : Shape::mixed;
  return arcs.size() <= 4 * (members - 1) ? Shape::tree : Shape::all_to_all;
}

/// Without ranks, a ring is numbered in the order of its hops and all else by address.
std::vector<std::uint32_t> positions_of(const Graph& graph) {
  const std::size_t count = graph.job.members.size();
  std::vector<std::uint32_t> positions(count, no_tag);
  std::vector<MemberId> next(count, no_tag);
  std::vector<bool> has_input(count);
  for (const Link& link : graph.links) {
    if (graph.job.shape != Shape::ring) break;
    if (next[link.from] == no_tag) next[link.from] = link.to;
    has_input[link.to] = true;
  }
  std::uint32_t position = 0;
  for (const bool any_start : {false, true}) {
    for (MemberId start = 0; start < count; ++start) {
      if (has_input[start] && !any_start) continue;
      for (MemberId at = start; at != no_tag && positions[at] == no_tag; at = next[at])
        positions[at] = position++;
    }
  }
  return positions;
}

/// Which of the ranks that share a NIC receives on each link.
void find_receivers(Graph& graph) {
  // A process has its buffers and its slots close together, and far from those of any other.
  constexpr std::uint64_t one_process = std::uint64_t{64} << 30;
  std::map<std::uint32_t, std::uint64_t> memory;
  std::map<std::pair<std::uint32_t, MemberId>, std::size_t> links_between;
  for (const Link& link : graph.links) {
    if (link.tags.size() == 1) memory[link.tags[0]] = link.sender_memory;
    for (const std::uint32_t tag : link.tags) ++links_between[{tag, link.to}];
  }
  for (Link& link : graph.links) {
    link.to_ranks = graph.job.members[link.to].ranks;
    if (link.to_ranks.size() < 2 || link.tags.empty()) continue;
    const std::uint32_t sender = link.tags[0];
    std::erase(link.to_ranks, sender);
    const bool reaches_all = links_between[{sender, link.to}] >= link.to_ranks.size();
    if (graph.job.shape != Shape::ring && graph.job.shape != Shape::tree && reaches_all) continue;
    Tags near;
    for (const std::uint32_t rank : link.to_ranks) {
      const std::uint64_t own = memory[rank];
      if (std::max(own, link.receiver_memory) - std::min(own, link.receiver_memory) < one_process)
        near.push_back(rank);
    }
    const bool follows = std::ranges::binary_search(link.to_ranks, sender + 1);
    link.to_ranks = {near.size() == 1 ? near[0] : follows ? sender + 1 : link.to_ranks[0]};
  }
}

}  // namespace

Graph graph_of(std::vector<Connection> connections, std::size_t captures) {
  Graph graph;
  Job& job = graph.job;
  graph.links.reserve(connections.size());
  for (Connection& each : connections) graph.links.push_back({std::move(each)});
  const Nics nics{graph.links};
  DisjointSets groups{nics.size()};
  for (const Link& link : graph.links) nics.join_merged(link, groups);
  if (std::ranges::all_of(graph.links, [](const Link& link) { return link.tags.empty(); })) {
    job.numbering = Numbering::cut;
  } else if (!join_by_rank(graph, nics, groups)) {
    job.numbering = Numbering::conflicting;
  } else {
    join_across_hosts(graph, nics, captures, groups);
  }

  std::vector<MemberId> member_of(nics.size());
  for (std::uint32_t nic = 0; nic < nics.size(); ++nic) {
    member_of[nic] = groups.of(nic) == nic ? job.members.size() : member_of[groups.of(nic)];
    if (groups.of(nic) == nic) job.members.emplace_back();
    job.members[member_of[nic]].hosts.push_back(nics[nic]);
  }
  DisjointSets parts{job.members.size()};
  for (Link& link : graph.links) {
    link.from = member_of[nics.sender(link)];
    link.to = member_of[nics.receiver(link)];
    parts.join(link.from, link.to);
    if (link.layout != nullptr) job.versions = link.layout->versions;
    if (job.numbering != Numbering::ranks) link.tags.clear();
    for (const std::uint32_t tag : link.tags) insert_sorted(job.members[link.from].ranks, tag);
  }
  graph.parts.resize(job.members.size());
  for (MemberId id = 0; id < job.members.size(); ++id) graph.parts[id] = parts.of(id);
  job.shape = shape_of(graph);
  if (job.numbering != Numbering::ranks) {
    const std::vector<std::uint32_t> positions = positions_of(graph);
    for (MemberId id = 0; id < job.members.size(); ++id) job.members[id].ranks = {positions[id]};
    for (Link& link : graph.links) link.tags = {positions[link.from]};
  }
  find_receivers(graph);
  return graph;
}

}  // namespace rdmascope::job
