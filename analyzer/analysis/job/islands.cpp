// Divides a job into the parts whose times can be compared.
#include <map>

#include "analysis/job/graph.h"

namespace rdmascope::job {

std::vector<Island> islands_of(Graph& graph, std::span<const View> views) {
  std::map<std::pair<MemberId, std::uint32_t>, Island> by_place;
  std::vector<std::size_t> degrees(graph.job.members.size());
  for (Link& link : graph.links) {
    by_place[{graph.parts[link.from], link.clock}].links.push_back(&link);
    ++degrees[link.from];
    ++degrees[link.to];
  }
  const auto has_several = [](const Member& each) { return each.ranks.size() > 1; };
  const bool may_share_hosts = graph.job.hides_ranks || graph.job.numbering != Numbering::ranks ||
                               std::ranges::any_of(graph.job.members, has_several);
  std::vector<Island> islands;
  islands.reserve(by_place.size());
  for (auto& [place, island] : by_place) {
    std::map<MemberId, Island::Party> parties;
    Period active{latest_time, 0};
    island.window = {0, latest_time};
    for (Link* link : island.links) {
      parties[link->from].out.push_back(link);
      parties[link->to].in.push_back(link);
      island.window = island.window.common_with(link->watched);
      for (const std::uint32_t index : link->views)
        island.clock_error = std::max(island.clock_error, views[index].local_error);
      for (const Transfer& each : link->transfers) {
        if (each.has_call()) active.start = std::min(active.start, each.call.time);
        if (each.called_earlier) active.start = std::min(active.start, each.data.time);
        active.end = std::max({active.end, each.call.time, each.arrival()});
      }
    }
    island.window = island.window.common_with(active);
    island.shape = graph.job.shape;
    island.hides_hops = island.shape == Shape::tree && may_share_hosts;
    for (Link* link : island.links) link->job_time = island.window.length();
    island.parties.reserve(parties.size());
    for (auto& [member, party] : parties) {
      const auto is_reliable = [](const Link* link) { return link->reliable; };
      party.member = member;
      party.window = active;
      for (const auto* links : {&party.in, &party.out}) {
        for (const Link* link : *links) party.window = party.window.common_with(link->watched);
      }
      party.judged = graph.job.members[member].in_view &&
                     party.in.size() + party.out.size() == degrees[member] &&
                     std::ranges::all_of(party.in, is_reliable) &&
                     std::ranges::all_of(party.out, is_reliable);
      island.parties.push_back(std::move(party));
    }
    islands.push_back(std::move(island));
  }
  return islands;
}

}  // namespace rdmascope::job
