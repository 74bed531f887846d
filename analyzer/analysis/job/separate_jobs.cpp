// Sorts connections into jobs, since several may share a mirror.
#include <cstdlib>
#include <map>
#include <set>

#include "analysis/job/graph.h"
#include "analysis/job/nics.h"

namespace rdmascope::job {
namespace {

/// Connections that hang together by their addresses.
struct Cluster {
  std::vector<Connection> connections;
  std::set<std::uint32_t> tags;
  Period active{latest_time, 0};
  std::size_t transfers = 0;

  void add(Connection connection) {
    tags.insert(connection.tags.begin(), connection.tags.end());
    for (const Transfer& each : connection.transfers) {
      if (!each.has_data()) continue;
      active = {std::min(active.start, each.data.time), std::max(active.end, each.data.time)};
      ++transfers;
    }
    connections.push_back(std::move(connection));
  }

  /// Two jobs both have a rank 0. So has one job on each of its ranks' NICs, but those keep step.
  bool may_join(const Cluster& other) const {
    const auto is_mine = [&](std::uint32_t tag) { return tags.contains(tag); };
    if (std::ranges::none_of(other.tags, is_mine)) return true;
    const Nanos slack = std::max(active.length(), other.active.length()) / 4;
    const double mine = static_cast<double>(transfers) / connections.size();
    const double theirs = static_cast<double>(other.transfers) / other.connections.size();
    return std::abs(active.start - other.active.start) <= slack / 4 + millisecond &&
           std::abs(active.end - other.active.end) <= slack + millisecond &&
           std::max(mine, theirs) <= 1.5 * std::min(mine, theirs);
  }
};

std::vector<Cluster> sort_into_jobs(std::vector<Connection> connections) {
  const Nics nics{connections};
  DisjointSets groups{nics.size()};
  for (const Connection& each : connections) {
    nics.join_merged(each, groups);
    groups.join(nics.sender(each), nics.receiver(each));
  }
  std::map<std::uint32_t, Cluster> clusters;
  for (Connection& each : connections) {
    Cluster& cluster = clusters[groups.of(nics.sender(each))];
    cluster.add(std::move(each));
  }
  std::vector<std::vector<Cluster*>> sets;
  for (auto& [first, cluster] : clusters) {
    const auto fits = [&own = cluster](const Cluster* other) { return other->may_join(own); };
    auto set = std::ranges::find_if(
        sets, [&](const auto& each) { return std::ranges::all_of(each, fits); });
    if (set == sets.end()) set = sets.emplace(set);
    set->push_back(&cluster);
  }
  std::vector<Cluster> jobs(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    for (Cluster* cluster : sets[i]) {
      for (Connection& each : cluster->connections) jobs[i].add(std::move(each));
    }
  }
  std::ranges::stable_sort(jobs, std::greater{}, &Cluster::transfers);
  return jobs;
}

}  // namespace

std::vector<Graph> find_jobs(std::vector<Connection> connections, std::size_t captures) {
  // A few transfers whose records were cut could be a coincidence.
  constexpr std::size_t least_cut_transfers = 8;
  std::vector<Graph> graphs;
  for (Cluster& cluster : sort_into_jobs(std::move(connections))) {
    if (cluster.transfers >= (cluster.tags.empty() ? least_cut_transfers : 1))
      graphs.push_back(graph_of(std::move(cluster.connections), captures));
  }
  return graphs;
}

}  // namespace rdmascope::job
