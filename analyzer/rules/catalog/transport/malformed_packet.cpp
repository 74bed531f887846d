#include "rules/rule.h"
#include "wire/defect_names.h"

namespace rdmascope::rules {

extern const Rule malformed_packet{
    .id = "malformed-packet",
    .severity = Severity::warning,
    .meaning = "A packet breaks the InfiniBand wire format.",
    .details =
        "Lengths that disagree, an unknown version, misplaced padding and the like. A packet that "
        "the capture cut is not malformed, and nor is one with an unknown opcode or a reserved bit "
        "set.",
    .advice =
        "Check the sender's firmware or RDMA implementation. If it is no RDMA device, keep its "
        "traffic off UDP port 4791.",
    .explains = {"packet-loss", "fatal-nak"},
    .reads = topic::bad_packets,
    .grows_with = {{"malformed packets", &Totals::malformed_packets}},
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const auto& [key, packets] : facts.census.defects) {
        const std::string_view defect = name_of(defect_names, static_cast<int>(key.second));
        Finding finding;
        finding.subject = out.host(key.first);
        finding.hosts = {key.first};
        finding.variant = fmt::format("defect={}", static_cast<int>(key.second));
        finding.cite(packets);
        finding.blame = fmt::format(
            "The NIC or software of {}, unless the packets were damaged on the way. A capture on "
            "its own link tells which.",
            finding.subject);
        finding.summary =
            fmt::format("{} sent {} with {} {}.", finding.subject, counted(packets.count, "packet"),
                        defect, out.when(packets.span));
        finding.filter = fmt::format(
            "rdma.malformed == {} && frame.number >= {} && frame.number <= {}",
            static_cast<int>(key.second), packets.span.first.frame, packets.span.last.frame);
        finding.evidence = {{"packets", packets.count}, {"defect", defect}};
        out.add(std::move(finding));
      }
    }};

}  // namespace rdmascope::rules
