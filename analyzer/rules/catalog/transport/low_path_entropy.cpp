#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

void check_path_entropy(const Facts& facts, const Policy&, Verdicts& out) {
  const double busy = out.threshold("min_packets");
  std::map<std::pair<HostPair, std::uint16_t>, std::vector<StreamId>> by_port;
  std::map<HostPair, std::size_t> busy_streams;
  for (const Stream& stream : facts.streams) {
    if (stream.carrier != Carrier::roce_v2 || stream.transport == Transport::ud ||
        static_cast<double>(stream.packets) < busy)
      continue;
    ++busy_streams[{stream.src, stream.dst}];
    // Where a mirror rewrote the port, its value says nothing.
    if (stream.src_port_varies || facts.census.bad_crcs.contains({stream.src, stream.dst}))
      continue;
    by_port[{{stream.src, stream.dst}, stream.src_port}].push_back(stream.id);
  }
  for (const auto& [key, streams] : by_port) {
    const auto& [hosts, port] = key;
    // Among very many QPs a few share a port by chance.
    if (static_cast<double>(streams.size()) < out.threshold("min_streams") ||
        streams.size() * 4 < busy_streams[hosts])
      continue;
    Finding finding = out.about(hosts.first, hosts.second, streams);
    for (const StreamId id : streams) finding.span.include(facts.streams[id].span);
    finding.summary =
        fmt::format("{} busy QPs all use UDP source port {}, so ECMP sends them down one path.",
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
        "is one path, "
        "or where the switches also hash on the QP number.",
    .advice =
        "Give each QP its own flow label or source port, or make the switches hash on the "
        "destination QP.",
    .thresholds = {{"min_streams", 4, "QPs on one port."},
                   {"min_packets", 32, "Packets that make a QP busy."}},
    .check = check_path_entropy};

}  // namespace rdmascope::rules
