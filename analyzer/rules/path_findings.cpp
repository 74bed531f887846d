#include "rules/path_findings.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace rdmascope {

void for_each_crossing(const PathFacts& path, Verdicts& out,
                       const std::function<void(const Crossing&)>& visit) {
  for (std::size_t i = 0; i < path.segments.size(); ++i) {
    for (const Crossing& crossing : path.segments[i].crossings) visit(crossing);
    if (!path.segments[i].crossings.empty()) continue;
    out.inconclusive(
        fmt::format("{} and {} have no RDMA packet in common. Capture the same traffic at both "
                    "points at the same time.",
                    path.points[i].label, path.points[i + 1].label));
  }
}

std::string place_of(const PathFacts& path, const Crossing& crossing) {
  return fmt::format("between {} and {}", path.points[crossing.from].label,
                     path.points[crossing.to].label);
}

Finding finding_at(const Facts& facts, const Verdicts& out, const Crossing& crossing,
                   const Sightings& packets, const std::vector<std::uint32_t>& qps) {
  const absl::flat_hash_set<std::uint32_t> wanted(qps.begin(), qps.end());
  std::vector<StreamId> streams;
  for (const Stream& stream : facts.streams) {
    const bool along = stream.src == crossing.src && stream.dst == crossing.dst;
    const bool against = stream.src == crossing.dst && stream.dst == crossing.src;
    const bool used =
        along ? wanted.contains(stream.dst_qp) : !stream.src_qp || wanted.contains(*stream.src_qp);
    if ((along || against) && (qps.empty() || used)) streams.push_back(stream.id);
  }
  Finding finding = out.about(crossing.src, crossing.dst);
  finding.variant = fmt::format("segment={}", std::min(crossing.from, crossing.to));
  finding.streams = std::move(streams);
  finding.blame_network();
  finding.blame = fmt::format("A link or switch {}.", place_of(facts.path, crossing));
  finding.frames.assign(packets.frames.begin(), packets.frames.end());
  finding.frames.insert(finding.frames.end(), {packets.span.first.frame, packets.span.last.frame});
  std::sort(finding.frames.begin(), finding.frames.end());
  finding.frames.erase(std::unique(finding.frames.begin(), finding.frames.end()),
                       finding.frames.end());
  finding.span = facts.path.on_first_clock(packets.span, crossing.from);
  finding.filter = fmt::format("frame.number in {{{}}}", fmt::join(finding.frames, ", "));
  const auto& points = facts.path.points;
  finding.evidence = {{"segment", std::min(crossing.from, crossing.to)},
                      {"from", points[crossing.from].name},
                      {"to", points[crossing.to].name},
                      {"src", crossing.src.text()},
                      {"dst", crossing.dst.text()}};
  return finding;
}

}  // namespace rdmascope
