// Who stands out in a job, and who stopped it.
#pragma once

#include <span>
#include <vector>

#include "analysis/job/graph.h"
#include "analysis/job/lateness.h"
#include "model/facts.h"

namespace rdmascope::job {

struct LinkSpeeds {
  /// How long a transfer usually takes with a port to itself.
  Nanos flight = 0;
  std::vector<Straggler> slow;
};

LinkSpeeds compare_links(const Graph& graph);
/// Corrects each island's delays and compute gaps by what it finds.
std::vector<Straggler> find_late_members(const Graph& graph, std::span<Lateness> islands);
/// Keeps the stragglers that others do not explain.
void settle_stragglers(Graph& graph);
/// Needs the links' due times and their last collective.
std::optional<Standstill> find_standstill(const Graph& graph, const Facts& facts);

/// Adds a link's streams to those of a suspect, and the frames of one of its transfers.
void cite(Suspect& suspect, const Link& link, const Transfer& transfer);
/// A member's rank, if that is the only one that its lateness can be laid to.
std::optional<std::uint32_t> sole_rank(const Job& job, MemberId member);

}  // namespace rdmascope::job
