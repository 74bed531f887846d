#include "analysis/job/last_state.h"

#include <algorithm>
#include <map>
#include <utility>

namespace rdmascope::job {
namespace {

/// Whether ACKs show that the capture missed data after the last that it holds.
bool lacks_last_data(const Link& link, const Facts& facts) {
  const FrameNumber last_data = link.served != 0 ? link.transfers[link.served - 1].data.frame : 0;
  const auto& losses = facts.transport.losses;
  return link.is_open() && std::ranges::any_of(link.data_streams, [&](StreamId id) {
           const auto found = std::ranges::lower_bound(losses, id, {}, &StreamLosses::stream);
           if (found == losses.end() || found->stream != id) return false;
           const Moment missed = found->capture_missed.span.last;
           return missed.frame > last_data &&
                  missed.time >= link.transfers[link.served].call.time &&
                  (link.served == 0 || missed.time > link.transfers[link.served - 1].data_end);
         });
}

void keep_current_links(const Graph& graph, const Facts& facts, LastStates& found) {
  // A dead host's capture ends with it, and the others go on for a while.
  constexpr Nanos time_to_stop = 100 * millisecond;
  // By clock, the job's last new packet, and each member's.
  std::map<std::uint32_t, Nanos> progress;
  std::map<std::pair<MemberId, std::uint32_t>, Nanos> last_outputs;
  for (const Link& link : graph.links) {
    Nanos& latest = progress[link.clock];
    Nanos& from = last_outputs[{link.from, link.clock}];
    Nanos& to = last_outputs[{link.to, link.clock}];
    for (const Transfer& each : link.transfers) {
      latest = std::max({latest, each.call_arrival(), each.arrival()});
      from = std::max(from, each.data.time);
      to = std::max(to, each.call.time);
    }
  }
  for (const Link& link : graph.links)
    found.silence = std::max(found.silence, link.watched.end - progress[link.clock]);
  for (const Link& link : graph.links) {
    const Nanos silence = link.watched.end - progress[link.clock];
    const Nanos went_on = std::max({last_outputs[{link.from, link.clock}],
                                    last_outputs[{link.to, link.clock}], link.last_collective});
    if (!link.reliable || link.watched.end < went_on || silence < -time_to_stop ||
        lacks_last_data(link, facts)) {
      found.members[link.from].in_view = found.members[link.to].in_view = false;
      continue;
    }
    found.links.push_back(&link);
    if (2 * silence >= found.silence) found.silent_links.push_back(&link);
  }
}

/// A link that was idle in this collective and the one before belongs to another algorithm.
bool was_used_lately(const Job& job, const Link& link) {
  const auto last =
      std::ranges::lower_bound(job.collectives, link.last_collective, {}, &Collective::end);
  return last == job.collectives.begin() ||
         link.transfers.back().arrival() >= std::prev(last)->start;
}

}  // namespace

LastStates last_states_of(const Graph& graph, const Facts& facts) {
  LastStates found;
  found.members.reserve(graph.job.members.size());
  for (const Member& member : graph.job.members)
    found.members.push_back({.in_view = member.in_view});
  keep_current_links(graph, facts, found);

  const bool is_indexed = std::ranges::all_of(graph.links, &Link::is_indexed);
  // A member that is seen only in its neighbours' captures cannot be followed if one of them died.
  std::map<MemberId, std::uint32_t> clocks;
  for (const Link& link : graph.links) {
    for (const MemberId id : {link.from, link.to})
      found.members[id].in_view &= clocks.try_emplace(id, link.clock).first->second == link.clock;
  }
  found.is_indexed = is_indexed;
  found.are_counts_comparable =
      is_indexed || std::ranges::all_of(graph.links, [&](const Link& link) {
        return link.last_collective == graph.links[0].last_collective;
      });
  // Without indexes, the gap that seems to begin the last collective may lie within it.
  const auto progress_of = [&](const Link& link) {
    return link.in_last_collective() + (is_indexed ? 0 : link.in_previous_collective.value_or(0));
  };
  // By member, the most transfers on any of its links, and the fewest on one where it awaits data.
  std::vector<std::int64_t> furthest(found.members.size());
  std::vector<std::int64_t> least_awaited(found.members.size(), INT64_MAX);
  for (const Link& link : graph.links) {
    const std::int64_t count = link.in_last_collective();
    found.members[link.from].sent +=
        is_indexed ? static_cast<std::int64_t>(link.earlier.value_or(0) + link.served) : count;
    for (const MemberId id : {link.from, link.to})
      furthest[id] = std::max(furthest[id], progress_of(link));
    if (link.is_open()) least_awaited[link.to] = std::min(least_awaited[link.to], count);
  }
  std::map<MemberId, std::pair<std::int64_t, Nanos>> next_turns;
  for (const Link* link : found.links) {
    if (link->from == link->to) continue;
    LastState& from = found.members[link->from];
    LastState& to = found.members[link->to];
    const std::int64_t count = link->in_last_collective();
    const std::pair turn{count,
                         link->served != 0 ? link->transfers[link->served - 1].data.time : 0};
    auto& next_turn = next_turns.try_emplace(link->from, turn).first->second;
    if (turn <= next_turn) from.owes_next = link->is_open();
    next_turn = std::min(next_turn, turn);
    if (link->is_open()) {
      from.owes_data = to.awaits_data = true;
      // The others go as far as they can, so a stopped member gets as much as it has sent.
      from.could_send |= link->next_due && count <= least_awaited[link->from];
      found.waits.push_back({link->to, link->from, Wait::For::data});
    } else if (progress_of(*link) < furthest[link->from] && was_used_lately(graph.job, *link)) {
      // The links of one collective carry equally many transfers, so this one has more to come.
      from.awaits_call = to.owes_call = true;
      found.waits.push_back({link->from, link->to, Wait::For::call});
    }
  }
  return found;
}

}  // namespace rdmascope::job
