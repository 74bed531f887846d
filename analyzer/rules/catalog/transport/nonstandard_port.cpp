#include "rules/rule.h"

namespace rdmascope::rules {

extern const Rule nonstandard_port{
    .id = "nonstandard-port",
    .severity = Severity::warning,
    .meaning = "RoCEv2 was recognised by its content on a UDP port other than 4791.",
    .details =
        "A whole packet is recognised by its ICRC; one that the capture cut, by a BTH that is "
        "ordinary in every respect. NICs, and switch rules that classify RoCE, look for port 4791 "
        "only. Ports given with --roce-port are taken as intended.",
    .advice =
        "Use UDP port 4791 at both ends. If this port is intended, make the switches classify it, "
        "and pass --roce-port.",
    .blame = "The RoCE port setting of the hosts that send these packets.",
    .explains = {"no-response"},
    .reads = topic::census,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const auto& [port, packets] : facts.census.other_ports) {
        Finding finding;
        finding.subject = fmt::format("UDP port {}", port);
        finding.variant = fmt::format("port={}", port);
        finding.cite(packets);
        finding.summary =
            fmt::format("{} to UDP port {} {} hold RoCEv2.", counted(packets.count, "packet"), port,
                        out.when(packets.span));
        finding.filter = fmt::format("rdma && udp.dstport == {}", port);
        finding.evidence = {{"port", port}, {"packets", packets.count}};
        out.add(std::move(finding));
      }
    }};

}  // namespace rdmascope::rules
