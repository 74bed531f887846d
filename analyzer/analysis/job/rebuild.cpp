// Joins the steps: connections, ranks, views, lateness and verdicts.
#include "analysis/job/rebuild.h"

#include <map>
#include <tuple>

#include "analysis/job/inputs.h"
#include "analysis/job/verdicts.h"
#include "base/add_distinct.h"

namespace rdmascope::job {
namespace {

/// The part of a period that lies in no compute gap.
Nanos within_collectives(Period period, const Periods& gaps) {
  return period.length() == 0 ? 0 : period.length() - gaps.overlap(period);
}

/// Divides a link's time, transfer by transfer, so that none is counted twice.
void divide_waiting(Link& link, const Periods& gaps) {
  Nanos reached = 0;
  for (std::size_t i = 0; i < link.served; ++i) {
    const Transfer& each = link.transfers[i];
    if (!each.has_call() || !each.has_data()) continue;
    const auto spend = [&](Nanos& account, Nanos from, Nanos until) {
      account += within_collectives({std::max(reached, from), until}, gaps);
      reached = std::max(reached, until);
    };
    if (reached != 0)
      spend(link.late_receiver, std::min(link.due[i], each.call.time), each.call.time);
    spend(link.network, each.call.time, std::min(each.call_arrival(), each.data.time));
    spend(link.late_sender, each.call.time, each.data.time);
    spend(link.network, each.data.time, each.arrival());
  }
}

std::vector<Collective> collectives_on(const Island& island, const Periods& gaps) {
  std::vector<Collective> found(gaps.list().size() + 1, {.start = latest_time});
  for (const Island::Party& party : island.parties) {
    std::vector<std::size_t> sent_in;
    for (const Link* link : party.out) {
      std::size_t current = found.size();
      std::uint32_t steps = 0;
      for (const Transfer& each : link->transfers) {
        if (!each.has_data()) continue;
        const std::size_t index = gaps.after(each.data.time) - gaps.list().begin();
        steps = std::exchange(current, index) == index ? steps + 1 : 1;
        if (steps == 1) sent_in.push_back(index);
        Collective& own = found[index];
        own.start = index != 0 ? gaps.list()[index - 1].end
                               : std::min(own.start, each.has_call() ? each.call.time : own.start);
        own.start = std::min(own.start, each.data.time);
        own.end = std::max(own.end, each.arrival());
        own.bytes += each.bytes;
        own.steps = std::max(own.steps, steps);
      }
    }
    sort_distinct(sent_in);
    for (const std::size_t index : sent_in) ++found[index].senders;
  }
  std::erase_if(found, [](const Collective& each) { return each.steps == 0; });
  return found;
}

void mark_last_collective(const Island& island, const Periods& gaps) {
  const Nanos start = gaps.list().empty() ? 0 : gaps.list().back().end;
  for (Link* link : island.links) {
    link->last_collective = start;
    std::size_t before = link->served;
    while (before > 0 && (!link->transfers[before - 1].has_data() ||
                          link->transfers[before - 1].data.time >= start)) {
      --before;
    }
    link->before_last_collective = start != 0
                                       ? static_cast<std::int64_t>(before)
                                       : -static_cast<std::int64_t>(link->earlier.value_or(0));
  }
}

/// Joins what is too close to tell apart in a chart.
void add_activities(Job& job, const Island& island, const Lateness& lateness) {
  constexpr Nanos most_bars = 40'000;
  const Nanos bars_each = std::clamp<Nanos>(most_bars / job.members.size(), 16, 2'000);
  const Nanos grain = (job.end - job.start) / bars_each;
  for (std::size_t i = 0; i < island.parties.size(); ++i) {
    const Island::Party& party = island.parties[i];
    const auto add = [&](Activity::Kind kind, const auto& periods) {
      const std::size_t first = job.activities.size();
      // A member with few periods keeps them all.
      const Nanos least_gap = static_cast<Nanos>(periods.size()) > bars_each ? grain : 0;
      for (const Period& period : periods) {
        if (job.activities.size() > first &&
            period.start - job.activities.back().end <= least_gap) {
          job.activities.back().end = period.end;
        } else {
          job.activities.push_back({party.member, kind, period.start, period.end});
        }
      }
    };
    Periods sending;
    for (const Link* link : party.out) {
      for (const Transfer& each : link->transfers) {
        if (each.has_data()) sending.add({each.data.time, each.arrival()});
      }
    }
    sending.seal();
    add(Activity::Kind::sending, sending.list());
    if (!party.judged) continue;
    add(Activity::Kind::late, lateness.delays[i]);
    for (const Delay& delay : lateness.delays[i]) job.members[party.member].late += delay.length();
  }
}

void add_edges(Graph& graph) {
  Job& job = graph.job;
  using Rank = std::optional<std::uint32_t>;
  std::map<std::tuple<Rank, Rank, MemberId, MemberId>, Edge> edges;
  for (const Link& link : graph.links) {
    std::uint64_t bytes = 0;
    for (const Transfer& each : link.transfers) bytes += each.bytes;
    job.members[link.from].bytes_sent += bytes;
    const std::size_t senders = std::max<std::size_t>(link.tags.size(), 1);
    const std::size_t receivers = std::max<std::size_t>(link.to_ranks.size(), 1);
    for (std::size_t i = 0; i < senders * receivers; ++i) {
      const Rank from = link.tags.empty() ? Rank{} : link.tags[i % senders];
      const Rank to = link.to_ranks.empty() ? Rank{} : link.to_ranks[i / senders];
      Edge& edge =
          edges.try_emplace({from, to, link.from, link.to}, Edge{link.from, link.to, from, to})
              .first->second;
      ++edge.connections;
      edge.transfers += link.served;
      edge.bytes += bytes / (senders * receivers);
      edge.late_sender += link.late_sender;
      edge.late_receiver += link.late_receiver;
      edge.network += link.network;
    }
  }
  job.edges.reserve(edges.size());
  for (auto& [ends, edge] : edges) {
    for (Nanos* time : {&edge.late_sender, &edge.late_receiver, &edge.network})
      *time /= edge.connections;
    job.edges.push_back(edge);
  }
}

/// Keeps the verdicts that others do not explain.
void settle_stragglers(Graph& graph) {
  using Kind = Straggler::Kind;
  std::vector<Straggler>& all = graph.job.stragglers;
  // Those behind a slow link finish late, and so start the next collective late.
  Nanos link_cost = 0;
  for (Straggler& each : all) {
    if (each.kind != Kind::slow_link) continue;
    link_cost = std::max(link_cost, each.cost);
    if (each.members.size() == 1) each.rank = sole_rank(graph.job, each.members[0]);
  }
  std::erase_if(all, [&](const Straggler& each) {
    return each.kind != Kind::slow_link && 2 * each.cost < 3 * link_cost;
  });
  std::ranges::stable_sort(all, std::greater{}, &Straggler::cost);
  // A slow host is late on each of the rings that its NICs carry side by side.
  std::vector<Straggler> kept;
  for (Straggler& each : all) {
    const auto same = std::ranges::find_if(kept, [&](const Straggler& other) {
      const auto is_apart = [&](MemberId id) {
        return graph.parts[id] != graph.parts[each.members[0]];
      };
      return each.kind == Kind::slow_host && other.kind == Kind::slow_host &&
             std::ranges::all_of(other.members, is_apart);
    });
    if (same == kept.end()) {
      kept.push_back(std::move(each));
    } else {
      same->members.push_back(each.members[0]);
      same->rank.reset();
    }
  }
  all = std::move(kept);
}

std::string_view immediate_order(const Graph& graph, const StreamLogs& logs) {
  std::uint64_t little = 0;
  std::uint64_t big = 0;
  for (const Link& link : graph.links) {
    for (const StreamId id : link.data_streams) {
      little += logs.at(id).little_endian;
      big += logs.at(id).big_endian;
    }
  }
  return little > big ? "little-endian" : big > little ? "big-endian" : "";
}

void analyse(Graph& graph, const Facts& facts, std::span<const View> views) {
  Job& job = graph.job;
  apply_views(graph, views);
  std::vector<Island> islands = islands_of(graph, views);
  std::ranges::stable_sort(islands, std::greater{},
                           [](const Island& each) { return each.links.size(); });
  // Times by different clocks make no span, so the job's is by the largest island's.
  job.start = latest_time;
  for (const Link& link : graph.links) {
    if (link.clock != islands[0].links[0]->clock) continue;
    for (const Transfer& each : link.transfers) {
      if (each.has_call()) job.start = std::min(job.start, each.call.time);
      job.end = std::max({job.end, each.call.time, each.arrival()});
    }
  }
  LinkSpeeds speeds = compare_links(graph);
  job.stragglers = std::move(speeds.slow);
  Nanos longest_wait = 0;
  for (const Island& island : islands) {
    for (const Island::Party& party : island.parties) find_due_times(party, island.clock_error);
    const Lateness lateness = measure_lateness(island, speeds.flight);
    for (Straggler& each : find_late_members(job, island, lateness, speeds.flight))
      job.stragglers.push_back(std::move(each));
    for (Link* link : island.links) divide_waiting(*link, lateness.gaps);
    mark_last_collective(island, lateness.gaps);
    add_activities(job, island, lateness);
    longest_wait = std::max(longest_wait, lateness.longest_wait);
    if (&island == islands.data()) job.collectives = collectives_on(island, lateness.gaps);
  }
  settle_stragglers(graph);
  add_edges(graph);
  job.standstill = find_standstill(graph, facts);
  if (job.standstill) job.standstill->longest_earlier_wait = longest_wait;
}

}  // namespace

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

std::vector<Job> rebuild_jobs(const StreamLogs& logs, const Facts& facts,
                              std::span<const View> views) {
  const View lone{.start = facts.census.span.first.time, .end = facts.census.span.last.time};
  if (views.empty()) views = {&lone, 1};
  std::vector<Job> jobs;
  for (Graph& graph : find_jobs(find_connections(logs), views.size())) {
    analyse(graph, facts, views);
    graph.job.immediate = immediate_order(graph, logs);
    jobs.push_back(std::move(graph.job));
  }
  return jobs;
}

}  // namespace rdmascope::job
