#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

void check_path_entropy(const Facts& facts, const Policy&, Verdicts& out) {
  if (facts.streams_not_listed != 0) {
    out.inconclusive(
        fmt::format("The source ports of {} that the report does not list are unknown.",
                    counted(facts.streams_not_listed, "stream")));
  }
  const double busy = out.threshold("min_packets");
  struct Direction {
    std::size_t busy_streams = 0;
    std::vector<std::pair<std::uint16_t, StreamId>> by_port;
  };
  absl::flat_hash_map<HostPair, Direction> directions;
  for (const Stream& stream : facts.streams) {
    if (stream.carrier != Carrier::roce_v2 || stream.transport == Transport::ud ||
        static_cast<double>(stream.packets) < busy)
      continue;
    Direction& direction = directions[{stream.src, stream.dst}];
    ++direction.busy_streams;
    // Where a mirror rewrote the port, its value says nothing.
    if (stream.src_port_varies || facts.census.bad_crcs.contains({stream.src, stream.dst}))
      continue;
    direction.by_port.emplace_back(stream.src_port, stream.id);
  }
  const double least = out.threshold("min_streams");
  std::map<std::pair<HostPair, std::uint16_t>, std::vector<StreamId>> shared;
  for (auto& [hosts, direction] : directions) {
    auto& by_port = direction.by_port;
    std::sort(by_port.begin(), by_port.end());
    for (auto first = by_port.begin(), last = first; first != by_port.end(); first = last) {
      while (last != by_port.end() && last->first == first->first) ++last;
      // Among very many QPs a few share a port by chance.
      const std::size_t count = last - first;
      if (static_cast<double>(count) < least || count * 4 < direction.busy_streams) continue;
      for (auto each = first; each != last; ++each)
        shared[{hosts, each->first}].push_back(each->second);
    }
  }
  for (const auto& [key, streams] : shared) {
    const auto& [hosts, port] = key;
    Finding finding = out.about(hosts.first, hosts.second, streams);
    finding.variant = fmt::format("port={}", port);
    for (const StreamId id : streams) finding.span.include(facts.streams[id].span);
    finding.summary = fmt::format(
        "{} busy QPs all use UDP source port {}, so ECMP sends them down one path. "
        "A source port for each would spread them.",
        grouped(streams.size()), port);
    finding.evidence = {{"src_port", port}, {"streams", streams.size()}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule low_path_entropy{
    .id = "low-path-entropy",
    .severity = Severity::note,
    .meaning = "Several busy QPs between two hosts share one UDP source port.",
    .details =
        "Switches choose among equal paths by the addresses and ports. It is harmless where there "
        "is one path, or where the switches also hash on the QP number.",
    .advice =
        "Give each QP its own flow label or source port, or make the switches hash on the "
        "destination QP.",
    .blame = "How {0} chooses its source ports, unless a mirror rewrote them.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"streams"}},
    .explains_holdups = true,
    .thresholds = {{"min_streams", 4, "QPs on one port."},
                   {"min_packets", 32, "Packets that make a QP busy."}},
    .reads = topic::streams,
    .check = check_path_entropy};

}  // namespace rdmascope::rules
