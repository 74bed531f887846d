#include "analysis/path/conclusion.h"

#include <algorithm>
#include <map>
#include <utility>

namespace rdmascope {
namespace {

/// The side that a direction's packets pass first. Nothing if its hosts have no packet at both
/// points.
std::optional<int> upstream_side(const SegmentTally& tally, std::uint32_t index) {
  const DirectionTally& direction = tally.directions[index];
  const DirectionTally& opposite = tally.directions[index ^ 1];
  if (direction.matched + opposite.matched == 0) return std::nullopt;
  // With no better sign, requests are taken to run in the order in which the files were named.
  for (const std::int64_t votes :
       {direction.ttl_votes - opposite.ttl_votes, direction.time_votes - opposite.time_votes,
        static_cast<std::int64_t>(direction.requests - opposite.requests)}) {
    if (votes != 0) return votes > 0 ? 0 : 1;
  }
  if (direction.largest_matched == 0 && opposite.largest_matched == 0) {
    // The points share only other traffic, so requests come from the side that sees them.
    const std::int64_t lean = direction.lone_requests[0] - direction.lone_requests[1] -
                              opposite.lone_requests[0] + opposite.lone_requests[1];
    if (lean != 0) return lean > 0 ? 0 : 1;
  }
  // Only responses or CNPs were seen.
  if (direction.matched != opposite.matched) return direction.matched > opposite.matched ? 1 : 0;
  return index % 2;
}

/// A flow once its direction is known.
struct OrientedFlow {
  const FlowTally& flow;
  int from;
  const UnmatchedTally& upstream;
  const UnmatchedTally& downstream;

  /// None of it arrives, and the transport keeps trying. Any other flow that one point never sees
  /// has taken another route, or runs in a direction which that point does not capture.
  bool is_black_holed() const {
    if (flow.matched > 0 || upstream.arrived > 0 || upstream.total() == 0) return false;
    return 3 * std::max(upstream.resent, upstream.lost.count) >= upstream.total();
  }
  bool is_on_path() const { return flow.matched > 0 || is_black_holed(); }
};

/// Calls `visit` for each flow whose hosts have packets at both points. Returns the number of
/// packets in the other flows.
template <typename Visit>
std::uint64_t for_each_flow_on_path(const SegmentTally& tally, const Visit& visit) {
  static const UnmatchedTally none;
  std::uint64_t off_path = 0;
  for (const FlowTally& flow : tally.flows) {
    const auto only_at = [&](int side) -> const UnmatchedTally& {
      return flow.only_at[side] ? *flow.only_at[side] : none;
    };
    const std::optional<int> from = upstream_side(tally, flow.direction);
    const int side = from.value_or(0);
    const OrientedFlow oriented{flow, side, only_at(side), only_at(1 - side)};
    if (from && oriented.is_on_path()) {
      visit(oriented);
    } else {
      off_path += only_at(0).total() + only_at(1).total();
    }
  }
  return off_path;
}

/// How far a point's capture can be trusted, from every segment that it borders.
struct TapRecord {
  /// Packets that it is known to have missed, or that it lacks and nobody sent again.
  std::uint64_t doubts = 0;
  /// Packets that it lacks, of which the transport tells nothing.
  std::uint64_t untold = 0;

  /// A capture misses packets of every kind alike. If it had missed the untold ones, it would have
  /// missed about as many whose arrival shows.
  bool untold_were_lost() const { return untold >= 10 * doubts; }
};

void add_flow_to(Crossing& crossing, const OrientedFlow& oriented,
                 const TapRecord& downstream_tap) {
  const auto& [flow, from, upstream, downstream] = oriented;
  CrossingCounts counts{
      .matched = flow.matched,
      .missed_by_tap = upstream.arrived + downstream.total(),
      .duplicated = downstream.copies - std::min(downstream.copies, upstream.copies)};
  // Offloads cut TCP differently at each host, and identical CNPs may have been paired wrongly.
  const bool unlike =
      downstream.total() > 0 && (flow.kind == FlowKind::tcp || flow.kind == FlowKind::cnps);
  // Most of a flow's answers cannot vanish without harm: they have found another route.
  const bool harmless = flow.kind != FlowKind::requests && upstream.lost.count == 0 &&
                        upstream.untold.count > flow.matched;
  Sightings losses;
  if (!unlike) losses.add(upstream.lost);
  const std::uint64_t confirmed = losses.count;
  if (oriented.is_black_holed()) {
    losses.add(upstream.untold);
    losses.add(upstream.unheeded);
  } else if (!unlike && !harmless && downstream_tap.untold_were_lost()) {
    losses.add(upstream.untold);
  }
  counts.lost = losses.count;
  counts.undetermined = upstream.total() - upstream.arrived - counts.lost;
  crossing.counts.add(counts);
  if (!losses) return;
  crossing.losses.add(losses);
  crossing.confirmed_losses += confirmed;
  crossing.lost_responses += flow.kind == FlowKind::responses ? losses.count : 0;
  crossing.lost_cnps += flow.kind == FlowKind::cnps ? losses.count : 0;
  crossing.lossy_qps.push_back(flow.dest_qp);
  crossing.smallest_lost = std::min(crossing.smallest_lost, upstream.smallest_lost);
}

Crossing crossing_of(const DirectionTally& direction, std::size_t segment, int from) {
  Crossing crossing{direction.src, direction.dst, segment + from, segment + 1 - from};
  crossing.counts.corrupted = direction.corrupt_at[1 - from];
  crossing.counts.remarked = direction.remarked;
  crossing.largest_matched = direction.largest_matched;
  for (const auto& [change, frames] : direction.changes) {
    const MarkingChange made =
        from == 0 ? change : MarkingChange{change.marking, change.to, change.from};
    crossing.changes[made] = frames[from];
    crossing.counts.ce_marked += made.marks_congestion() ? frames[from].count : 0;
    crossing.counts.ecn_cleared += made.clears_ecn() ? frames[from].count : 0;
  }
  return crossing;
}

void measure_delays(const SegmentTally& tally, PathSegment& segment) {
  std::vector<DelaySample> samples[2];
  for (const DirectionDelay& kept : tally.delays) {
    const int from = upstream_side(tally, kept.direction).value_or(0);
    samples[from].push_back({kept.sample.time, from == 0 ? kept.sample.delay : -kept.sample.delay});
  }
  Nanos floors[2] = {};
  for (const int from : {0, 1}) {
    if (samples[from].empty()) continue;
    const DelayFloor floor{samples[from]};
    segment.delay[from] = floor.variation();
    floors[from] = floor.at(tally.delays[tally.delays.size() / 2].sample.time);
  }
  if (samples[0].empty() || samples[1].empty()) return;
  segment.round_trip = std::max<Nanos>(0, floors[0] + floors[1]);
  segment.clock_offset = tally.clocks.offset + (floors[0] - floors[1]) / 2;
}

PathSegment conclude_segment(const SegmentTally& tally, std::size_t index,
                             const std::vector<TapRecord>& taps) {
  const ClockAlignment& clocks = tally.clocks;
  PathSegment segment{.clock_offset = clocks.offset,
                      .overlap = std::max<Nanos>(0, std::min(clocks.last[0], clocks.last[1]) -
                                                        std::max(clocks.first[0], clocks.first[1])),
                      .outside_overlap = tally.outside_overlap};
  std::map<std::pair<Address, Address>, Crossing> crossings;
  segment.off_path = for_each_flow_on_path(tally, [&](const OrientedFlow& oriented) {
    const DirectionTally& direction = tally.directions[oriented.flow.direction];
    const auto [entry, is_new] = crossings.try_emplace({direction.src, direction.dst});
    if (is_new) entry->second = crossing_of(direction, index, oriented.from);
    add_flow_to(entry->second, oriented, taps[entry->second.to]);
  });
  for (auto& entry : crossings) segment.crossings.push_back(std::move(entry.second));
  measure_delays(tally, segment);
  return segment;
}

}  // namespace

PathFacts conclude_path(std::vector<PathPoint> points,
                        const std::vector<std::optional<SegmentTally>>& tallies,
                        const std::vector<std::uint64_t>& admitted_drops) {
  std::vector<TapRecord> taps(points.size());
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    if (!tallies[i]) continue;
    std::uint64_t missed[2] = {};
    for_each_flow_on_path(*tallies[i], [&](const OrientedFlow& flow) {
      if (flow.is_black_holed()) return;
      missed[flow.from] += flow.downstream.total();
      missed[1 - flow.from] += flow.upstream.arrived;
      taps[i + 1 - flow.from].doubts += flow.upstream.unheeded.count;
      taps[i + 1 - flow.from].untold += flow.upstream.untold.count;
    });
    // A point in the middle shows the same misses to both of its neighbours.
    for (const int side : {0, 1})
      points[i + side].missed = std::max(points[i + side].missed, missed[side]);
  }
  for (std::size_t i = 0; i < points.size(); ++i) {
    taps[i].doubts +=
        std::min<std::uint64_t>(std::max(points[i].missed, admitted_drops[i]), UINT32_MAX);
  }

  PathFacts facts{std::move(points)};
  facts.points[0].clock_offset = 0;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    facts.segments.push_back(tallies[i] ? conclude_segment(*tallies[i], i, taps) : PathSegment{});
    const auto& before = facts.points[i].clock_offset;
    const auto& step = facts.segments[i].clock_offset;
    if (!before || !step) continue;
    facts.points[i + 1].clock_offset =
        std::clamp<__int128_t>(__int128_t{*before} + *step, 1 - latest_time, latest_time - 1);
  }
  return facts;
}

}  // namespace rdmascope
