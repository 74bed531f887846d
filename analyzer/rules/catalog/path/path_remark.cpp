#include "rules/path_findings.h"

namespace rdmascope::rules {

extern const Rule path_remark{
    .id = "path-remark",
    .severity = Severity::warning,
    .meaning = "A packet's DSCP, PCP or service level changes between two capture points.",
    .details =
        "Only `rdmascope path` checks this. Devices beyond the change put the packet in another "
        "class, which may have neither PFC nor ECN. PCP is compared only where both points see a "
        "VLAN tag. Inside a tunnel, the inner headers are compared.",
    .advice =
        "Make the switch ports between the two points trust the marking (`qos trust dscp`, or its "
        "like), and remove any policy that rewrites it. An untrusted port resets it to 0.",
    .explains = {"priority-mismatch", "unprotected-priority", "cnp-priority", "shared-priority",
                 "path-loss"},
    .reads = topic::path,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for_each_crossing(facts.path, out, [&](const Crossing& crossing) {
        Sightings packets;
        std::vector<std::string> phrases;
        Json changes = Json::array();
        for (const auto& [change, seen] : crossing.changes) {
          if (change.marking == Marking::ecn) continue;
          packets.add(seen);
          phrases.push_back(fmt::format("{} {} became {} on {}", marking_name(change.marking),
                                        change.from, change.to, counted(seen.count, "packet")));
          changes.push_back({{"field", marking_name(change.marking)},
                             {"from", change.from},
                             {"to", change.to},
                             {"packets", seen.count}});
        }
        if (!packets) return;
        Finding finding = finding_at(facts, out, crossing, packets);
        finding.summary =
            fmt::format("{}, of {} that passed {}. Frame numbers are those of {}.", listed(phrases),
                        grouped(crossing.counts.matched), place_of(facts.path, crossing),
                        facts.path.points[crossing.from].label);
        finding.evidence.update(
            {{"remarked_packets", crossing.counts.remarked}, {"changes", changes}});
        out.add(std::move(finding));
      });
    }};

}  // namespace rdmascope::rules
