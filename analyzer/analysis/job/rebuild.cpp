// Joins the steps: connections, ranks, views, lateness and verdicts.
#include "analysis/job/rebuild.h"

#include "analysis/job/activities.h"
#include "analysis/job/collectives.h"
#include "analysis/job/edges.h"
#include "analysis/job/inputs.h"
#include "analysis/job/verdicts.h"

namespace rdmascope::job {
namespace {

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
      if (each.called_earlier) job.start = std::min(job.start, each.data.time);
      job.end = std::max({job.end, each.call.time, each.arrival()});
    }
  }
  LinkSpeeds speeds = compare_links(graph);
  job.stragglers = std::move(speeds.slow);
  std::vector<Lateness> measured;
  measured.reserve(islands.size());
  for (const Island& island : islands) {
    find_due_times(island);
    measured.push_back(measure_lateness(island, speeds.flight));
  }
  find_delays(measured);
  for (Straggler& each : find_late_members(graph, measured))
    job.stragglers.push_back(std::move(each));
  Nanos longest_wait = 0;
  for (const Lateness& lateness : measured) {
    const Island& island = *lateness.island;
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
