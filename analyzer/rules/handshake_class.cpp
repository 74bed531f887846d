#include "rules/handshake_class.h"

#include <map>
#include <tuple>
#include <vector>

namespace rdmascope {

void report_classes_not_as_asked(const Facts& facts, Verdicts& out) {
  using Key = std::tuple<HostPair, unsigned, unsigned>;
  std::map<Key, std::vector<StreamId>> groups;
  std::map<Key, Moment> requests;
  for (const Connection& connection : facts.transport.connections) {
    // A host may give a class of its own to connections that ask for none.
    const unsigned asked = connection.traffic_class.value_or(0) >> 2;
    if (asked == 0 || connection.carrier != Carrier::roce_v2) continue;
    for (const StreamId id : {connection.client_stream, connection.server_stream}) {
      const Stream* stream = facts.streams.find(id);
      if (stream == nullptr || unsigned{stream->traffic_class} >> 2 == asked) continue;
      const Key key{{stream->src, stream->dst}, asked, stream->traffic_class >> 2};
      groups[key].push_back(id);
      requests.try_emplace(key, connection.requests.span.first);
    }
  }
  for (const auto& [key, streams] : groups) {
    const auto& [hosts, asked, used] = key;
    Finding finding = out.about(hosts.first, hosts.second, streams);
    finding.variant = fmt::format("asked={},used={}", asked, used);
    // Another class may be the site's own choice, but the best-effort one is rarely lossless.
    finding.severity = used == 0 ? Severity::warning : Severity::note;
    finding.cite(requests.at(key));
    for (const StreamId id : streams) {
      finding.cite(facts.streams[id].span.first);
      finding.span.include(facts.streams[id].span);
    }
    finding.filter = fmt::format("frame.number == {} || rdma.stream in {{{}}}",
                                 requests.at(key).frame, fmt::join(finding.streams, ", "));
    finding.summary = fmt::format(
        "The handshake asked for DSCP {}, and the data that {} sends on {} carries DSCP {}.", asked,
        out.host(hosts.first), counted(streams.size(), "QP"), used);
    finding.advice = fmt::format(
        "Either {} overrides the class of its QPs, or a switch before the capture point rewrites "
        "it. A capture on that host tells which.",
        out.host(hosts.first));
    finding.evidence = {{"asked_dscp", asked}, {"dscp", used}};
    out.add(std::move(finding));
  }
}

}  // namespace rdmascope
