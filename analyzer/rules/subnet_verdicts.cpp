#include "rules/subnet_verdicts.h"

#include "model/subnet/subnet_model.h"
#include "wire/management/notice.h"

namespace rdmascope {

void judge_pkey_traps(const Facts& facts, Verdicts& out) {
  if (!facts.subnet.model) return;
  const SubnetModel& model = *facts.subnet.model;
  for (const auto& [trap, sightings] : model.other_traps) {
    if (trap.number != notice::bad_pkey && trap.number != notice::switch_bad_pkey) continue;
    const std::uint16_t pkey = trap.key & 0xffff;
    Finding finding = out.about(Address::lid(trap.slid), Address::lid(trap.dlid));
    finding.cite(sightings);
    finding.summary = fmt::format("{} dropped packets with P_Key {:#06x}{}, and said so in {} {}.",
                                  model.topology.label_of_lid(trap.issuer), pkey,
                                  (pkey & 0x8000) == 0 ? " (a limited member's)" : "",
                                  counted(sightings.count, "trap"), out.when(sightings.span));
    finding.advice =
        "Put both ports in the partition in the subnet manager's partitions.conf, at least one as "
        "a full member, and check the job's P_Key index. "
        "smpquery pkeys LID shows what a port has.";
    finding.counters = {
        {"P_Key violations in smpquery portinfo", model.topology.label_of_lid(trap.issuer)}};
    finding.evidence = {{"trap", trap.number}, {"traps", sightings.count},
                        {"pkey", pkey},        {"reporter_lid", trap.issuer},
                        {"slid", trap.slid},   {"dlid", trap.dlid}};
    out.add(std::move(finding));
  }
}

}  // namespace rdmascope
