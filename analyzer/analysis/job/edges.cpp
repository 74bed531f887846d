#include "analysis/job/edges.h"

#include <map>
#include <tuple>

namespace rdmascope::job {
namespace {

/// The part of a period that lies in no compute gap.
Nanos within_collectives(Period period, const Periods& gaps) {
  return period.length() == 0 ? 0 : period.length() - gaps.overlap(period);
}

}  // namespace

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

}  // namespace rdmascope::job
