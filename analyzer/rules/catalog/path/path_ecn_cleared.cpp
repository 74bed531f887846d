#include "rules/path_findings.h"

namespace rdmascope::rules {

extern const Rule path_ecn_cleared{
    .id = "path-ecn-cleared",
    .severity = Severity::warning,
    .meaning = "A packet's ECN bits are wiped between two capture points.",
    .details =
        "Only `rdmascope path` checks this. It fires when an ECN-capable packet arrives as "
        "Not-ECT, which later switches must drop or pause for instead of marking, and when a CE "
        "mark or InfiniBand's FECN is taken back, so that no CNP follows. Setting CE is a switch's "
        "job, and raises nothing.",
    .advice =
        "Look between the two points for a rule that sets the whole TOS byte where it should set "
        "only the DSCP, and for a tunnel end that does not copy ECN to the inner header (RFC "
        "6040).",
    .explains = {"ecn-disabled", "pause-without-ecn", "missing-cnp", "path-loss"},
    .reads = topic::path,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for_each_crossing(facts.path, out, [&](const Crossing& crossing) {
        Sightings packets;
        std::uint64_t marks = 0;
        for (const auto& [change, seen] : crossing.changes) {
          if (!change.clears_ecn()) continue;
          packets.add(seen);
          marks += Ecn{change.from} == Ecn::congested ? seen.count : 0;
        }
        if (!packets) return;
        Finding finding = finding_at(facts, out, crossing, packets);
        finding.summary = fmt::format(
            "{} of {} lost their ECN bits {}. {} Frame numbers are those of {}.",
            grouped(packets.count), counted(crossing.counts.matched, "packet"),
            place_of(facts.path, crossing),
            marks > 0
                ? fmt::format("{} never reached the receiver.", counted(marks, "congestion mark"))
                : "No switch beyond can mark them as congested.",
            facts.path.points[crossing.from].label);
        finding.evidence.update({{"cleared_packets", packets.count}, {"cleared_marks", marks}});
        out.add(std::move(finding));
      });
    }};

}  // namespace rdmascope::rules
