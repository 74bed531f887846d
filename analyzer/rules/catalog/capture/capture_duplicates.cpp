#include "rules/iwarp_senders.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

constexpr char network_copy_advice[] =
    "Harmless to the application. Look for a bond in broadcast mode, flooding or a loop on the "
    "path.";

void report_extra_acks(const Sightings& acks, Verdicts& out) {
  Finding finding;
  finding.cite(acks);
  finding.filter = "rdma.analysis.duplicate_ack";
  finding.confidence = Confidence::medium;
  finding.summary = fmt::format(
      "{} ACKs repeat the one before although nothing was resent, so the network probably "
      "duplicates packets beyond the tap.",
      grouped(acks.count));
  finding.advice = network_copy_advice;
  finding.evidence = {{"duplicate_acks", acks.count}, {"made_by", "network"}};
  out.add(std::move(finding));
}

void judge_iwarp_copies(const Facts& facts, Verdicts& out) {
  const auto has_copies = [](const IwarpSide& side) { return bool{side.tcp.copies}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_copies)) {
    const Sightings copies = tcp_trouble_of(senders).copies;
    Finding finding = about_senders(out, senders);
    finding.cite(copies);
    finding.summary = fmt::format(
        "{} of iWARP traffic captured again {}. A mirror or the network made the copies, not the "
        "sender, and their FPDUs count once.",
        counted(copies.count, "TCP segment"), out.when(finding.span));
    finding.evidence = {{"tcp_copies", copies.count}};
    out.add(std::move(finding));
  }
}

void check_duplicates(const Facts& facts, const Policy&, Verdicts& out) {
  judge_iwarp_copies(facts, out);
  Sightings copies;
  Sightings extra_acks;
  for (const auto& [hosts, pair] : facts.transport.host_pairs) {
    copies.add(pair.copies);
    extra_acks.add(pair.duplicate_acks);
  }
  if (!copies) {
    if (extra_acks.count > 1 && facts.totals.retransmitted_packets == 0)
      report_extra_acks(extra_acks, out);
    return;
  }
  const std::uint64_t originals = facts.totals.rdma_packets - copies.count;
  const bool by_network = extra_acks.count * 2 >= copies.count && copies.count * 2 < originals;
  Finding finding;
  finding.cite(copies);
  finding.filter = "rdma.analysis.duplicate";
  finding.summary = fmt::format(
      "{} ({} of the RDMA packets), and not counted as resends. ",
      counted(copies.count, "packet is a copy of another", "packets are copies of others"),
      percent(copies.count, facts.totals.rdma_packets));
  finding.summary +=
      by_network
          ? "They drew ACKs of their own, so the network made them, and the sender resent nothing."
          : "A mirror of two ports, or a capture on all interfaces, sees a packet twice.";
  if (by_network) finding.advice = network_copy_advice;
  finding.evidence = {{"duplicated_packets", copies.count},
                      {"made_by", by_network ? "network" : "capture"}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule capture_duplicates{
    .id = "capture-duplicates",
    .severity = Severity::note,
    .meaning = "Some packets are in the capture twice, though they were sent once.",
    .details =
        "A copy has its original's PSN and IPv4 identification, follows it closely, and nothing "
        "asked for it. Copies count only in `frames`, `rdma_packets` and `duplicated_packets`.",
    .advice = "Mirror one port, or capture on one interface and not on `any`.",
    .blame = "The capture, and not the network.",
    .reads = topic::streams | topic::iwarp,
    .check = check_duplicates};

}  // namespace rdmascope::rules
