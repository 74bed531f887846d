#include "model/subnet/subnet_model.h"
#include "rules/rule.h"
#include "rules/subnet_names.h"
#include "wire/management/notice.h"

namespace rdmascope::rules {
namespace {

constexpr std::uint16_t full_member = 0x8000;

bool keys_match(std::uint16_t a, std::uint16_t b) {
  return ((a ^ b) & ~full_member) == 0 && (a & ~full_member) != 0 && ((a | b) & full_member) != 0;
}

void judge_pkey_traps(const Facts& facts, Verdicts& out) {
  if (!facts.subnet.model) return;
  const SubnetModel& model = *facts.subnet.model;
  for (const auto& [trap, sightings] : model.other_traps) {
    if (trap.number != notice::bad_pkey && trap.number != notice::switch_bad_pkey) continue;
    const std::uint16_t pkey = trap.key & 0xffff;
    Finding finding = out.about(Address::lid(trap.slid), Address::lid(trap.dlid));
    finding.variant =
        fmt::format("trap={},reporter={},pkey={:#06x}", trap.number, trap.issuer, pkey);
    finding.cite(sightings);
    finding.summary = fmt::format("{} dropped packets with P_Key {:#06x}{}, and said so in {} {}.",
                                  label_of_lid(model.topology, trap.issuer), pkey,
                                  (pkey & 0x8000) == 0 ? " (a limited member's)" : "",
                                  counted(sightings.count, "trap"), out.when(sightings.span));
    finding.advice =
        "Put both ports in the partition in the subnet manager's partitions.conf, at least one as "
        "a full member, and check the job's P_Key. smpquery pkeys LID shows what a port has.";
    finding.counters = {
        Counter::at(CounterId::pkey_violations, label_of_lid(model.topology, trap.issuer))};
    finding.evidence = {{"trap", trap.number}, {"traps", sightings.count},
                        {"pkey", pkey},        {"reporter_lid", trap.issuer},
                        {"slid", trap.slid},   {"dlid", trap.dlid}};
    out.add(std::move(finding));
  }
}

void check_pkeys(const Facts& facts, const Policy&, Verdicts& out) {
  struct Mismatch {
    std::vector<StreamId> streams;
    std::uint16_t own;
    std::uint16_t peers;
  };
  std::map<HostPair, Mismatch> mismatches;
  for (const Stream& stream : facts.streams) {
    const auto returned = facts.transport.host_pairs.find({stream.dst, stream.src});
    if (stream.transport == Transport::iwarp || returned == facts.transport.host_pairs.end())
      continue;
    const auto& peers = returned->second.pkeys;
    if (peers.empty()) continue;
    const auto matches = [&](std::uint16_t key) { return keys_match(stream.pkey, key); };
    // Two hosts may share several partitions, so another QP's key proves nothing while this one is
    // answered.
    const bool refused = stream.peer_pkey
                             ? !matches(*stream.peer_pkey)
                             : stream.retransmitted_packets != 0 && !stream.ambiguous &&
                                   std::none_of(peers.begin(), peers.end(), matches);
    const std::uint16_t other = stream.peer_pkey.value_or(peers.front());
    // Some RoCE stacks leave the key 0 and ignore it.
    const bool ignored = stream.pkey == other && stream.response_packets != 0;
    if (!refused || ignored || mismatches.contains({stream.dst, stream.src})) continue;
    mismatches.try_emplace({stream.src, stream.dst}, Mismatch{{}, stream.pkey, other})
        .first->second.streams.push_back(stream.id);
  }
  for (const auto& [hosts, mismatch] : mismatches) {
    Finding finding = out.about(hosts.first, hosts.second, mismatch.streams);
    for (const StreamId id : finding.streams) finding.span.include(facts.streams[id].span);
    const bool same_partition = ((mismatch.own ^ mismatch.peers) & ~full_member) == 0;
    finding.summary = fmt::format(
        "{} sends P_Key {:#06x} and {} sends {:#06x}: {}. A port drops such packets without a NAK.",
        out.host(hosts.first), mismatch.own, out.host(hosts.second), mismatch.peers,
        same_partition ? "neither is a full member" : "they are in different partitions");
    finding.counters = {out.counter(CounterId::bad_pkeys, hosts.second)};
    finding.evidence = {{"sender_pkey", mismatch.own}, {"receiver_pkey", mismatch.peers}};
    out.add(std::move(finding));
  }
  judge_pkey_traps(facts, out);
}

}  // namespace

extern const Rule pkey_mismatch{
    .id = "pkey-mismatch",
    .severity = Severity::warning,
    .meaning = "Two ends use partition keys that do not match.",
    .details =
        "Keys match when their low 15 bits are equal and at least one is a full member (0x8000). "
        "The rule compares the two directions of a connection, or an unanswered stream with all "
        "that its peer sends, and reads bad-P_Key traps.",
    .advice =
        "Put both ports in the same partition, one as a full member (OpenSM's partitions.conf), "
        "and choose that key in the application: NCCL_IB_PKEY takes its index, UCX_IB_PKEY its "
        "value.",
    .blame = "The partition settings of {0} or of {1}. No capture shows which key was meant.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"traps"}},
    .explains = {"no-response", "unanswered-requests", "ack-timeout"},
    .reads = topic::streams | topic::subnet,
    .check = check_pkeys};

}  // namespace rdmascope::rules
