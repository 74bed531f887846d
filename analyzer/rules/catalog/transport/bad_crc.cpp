#include "rules/iwarp_senders.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

const BadCrcs& first_tried(const Facts& facts) {
  const auto& all = facts.census.bad_crcs;
  const auto found = std::find_if(all.begin(), all.end(),
                                  [](const auto& each) { return each.second.repairs_tried != 0; });
  return (found != all.end() ? found : all.begin())->second;
}

/// Why bad CRCs from one host to another are the capture's doing, or harmless; empty if they are
/// not.
std::string crc_excuse(const Facts& facts, const HostPair& hosts, const BadCrcs& bad,
                       bool every_packet) {
  // Only so many repairs are tried; later senders are judged by the earlier ones.
  const BadCrcs& tried = bad.repairs_tried != 0 || !every_packet ? bad : first_tried(facts);
  if (tried.repairs_found != 0 && tried.repairs_found == tried.repairs_tried &&
      (tried.repairs_found > 1 || every_packet)) {
    return "Another UDP source port makes them right, so a mirror rewrote the headers of its "
           "copies.";
  }
  const auto accepted = [&](const HostPair& direction) -> std::uint64_t {
    const auto found = facts.transport.host_pairs.find(direction);
    return found != facts.transport.host_pairs.end() ? found->second.damaged_but_acknowledged : 0;
  };
  if (2 * accepted(hosts) > bad.icrc.count + bad.vcrc.count ||
      (every_packet && accepted(hosts) + accepted({hosts.second, hosts.first}) != 0)) {
    return "The receiver accepted such packets, so only the captured copies are wrong, or it does "
           "not check.";
  }
  return {};
}

void cite_bad_crcs(const BadCrcs& bad, Finding& finding) {
  finding.cite(bad.icrc);
  finding.cite(bad.vcrc);
  finding.filter = fmt::format(
      "(rdma.icrc.status == 0 || rdma.vcrc.status == 0) && frame.number >= {} && frame.number <= "
      "{}",
      finding.span.first.frame, finding.span.last.frame);
  finding.streams = bad.streams;
  finding.evidence = {{"icrc_bad", bad.icrc.count}, {"vcrc_bad", bad.vcrc.count}};
}

std::string bad_crc_sentence(const BadCrcs& bad, const Finding& finding, const Verdicts& out) {
  return fmt::format("{} a wrong {} {}.",
                     counted(bad.icrc.count + bad.vcrc.count, "packet has", "packets have"),
                     !bad.vcrc   ? "ICRC"
                     : !bad.icrc ? "VCRC"
                                 : "ICRC or VCRC",
                     out.when(finding.span));
}

void report_excused(const std::string& excuse, const BadCrcs& bad, Verdicts& out) {
  Finding finding;
  cite_bad_crcs(bad, finding);
  finding.variant = bad.original_port != 0 ? "rewritten" : "accepted";
  finding.severity = Severity::note;
  finding.blame = "Probably the mirror or the capture, and not the network.";
  finding.summary = bad_crc_sentence(bad, finding, out) + " " + excuse;
  finding.advice =
      "Nothing in the network. To check CRCs, capture where headers are left as they are.";
  if (bad.original_port != 0) finding.evidence["original_src_port"] = bad.original_port;
  out.add(std::move(finding));
}

void report_damage(const HostPair& hosts, const BadCrcs& bad, bool every_packet, Verdicts& out) {
  Finding finding = out.about(hosts.first, hosts.second);
  cite_bad_crcs(bad, finding);
  finding.summary = bad_crc_sentence(bad, finding, out);
  finding.evidence["pattern"] = every_packet ? "every-packet" : "scattered";
  // Damage is done before the capture point, so one sender's is not another's.
  finding.symptom = {.along = {bad.icrc.count + bad.vcrc.count}, .kind = hosts.first.text()};
  if (every_packet) {
    finding.summary +=
        " No packet of this sender has a right one, which points to the sender, or to something "
        "that rewrites addresses or ports, and not to a cable.";
    finding.advice =
        "Remove any NAT or header rewriting on the path, or correct the sender's ICRC. If the "
        "capture was anonymised, that alone explains it.";
  } else {
    finding.summary +=
        " The rest are right, so this is scattered damage, and the receiver discards each such "
        "packet.";
  }
  finding.counters = {out.counter(
      hosts.first.is_lid() ? CounterId::port_receive_errors : CounterId::bad_icrcs, hosts.second)};
  out.add(std::move(finding));
}

void judge_mpa_crcs(const Facts& facts, Verdicts& out) {
  const auto has_bad_crcs = [](const IwarpSide& side) { return bool{side.bad_crcs}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_bad_crcs)) {
    Finding finding = about_senders(out, senders);
    finding.variant = "mpa";
    std::uint64_t bad = 0;
    std::uint64_t good = 0;
    bool terminated = false;
    for (const IwarpSender& sender : senders) {
      finding.cite(sender.side->bad_crcs);
      bad += sender.side->bad_crcs.count;
      good += sender.side->good_crcs;
      terminated = terminated || sender.peer->termination.has_value();
    }
    finding.summary = fmt::format("{} of {} from {} had a wrong MPA CRC {}.", grouped(bad),
                                  counted(bad + good, "checked FPDU"),
                                  out.host(senders[0].side->host), out.when(finding.span));
    if (good == 0 && bad >= 3) {
      finding.summary += " None was right, so the sender computes it wrongly.";
    }
    if (!terminated) {
      finding.confidence = Confidence::medium;
      finding.summary +=
          " A receiver ends the connection at the first, and no Terminate is in the capture: if "
          "the connection lived on, the receiver saw other bytes than the tap.";
    }
    finding.advice =
        "TCP's checksum catches most damage on the wire, so look first for a buffer that changes "
        "while it is being sent (a WRITE into memory that a READ is being answered from), then at "
        "the sender's memory and adapter, and at any device that rewrites TCP.";
    finding.evidence = {{"kind", "MPA"}, {"mpa_crc_bad", bad}, {"mpa_crc_good", good}};
    out.add(std::move(finding));
  }
  const auto was_cut = [](const IwarpConnectionFacts& connection) {
    return connection.uses_crc.value_or(true) &&
           connection.sides[0].cut_segments + connection.sides[1].cut_segments != 0;
  };
  if (std::any_of(facts.iwarp.connections.begin(), facts.iwarp.connections.end(), was_cut)) {
    out.inconclusive(
        "The snap length cut FPDUs short, so their MPA CRCs are unverified. Capture whole packets "
        "(tcpdump -s 0).");
  }
}

void check_crcs(const Facts& facts, const Policy&, Verdicts& out) {
  std::map<std::string, BadCrcs> excused;
  for (const auto& [hosts, bad] : facts.census.bad_crcs) {
    const auto pair = facts.transport.host_pairs.find(hosts);
    const bool every_packet =
        pair != facts.transport.host_pairs.end() && !pair->second.had_good_crc;
    const std::string excuse = crc_excuse(facts, hosts, bad, every_packet);
    if (excuse.empty()) {
      report_damage(hosts, bad, every_packet, out);
      continue;
    }
    BadCrcs& all = excused[excuse];
    all.icrc.add(bad.icrc);
    all.vcrc.add(bad.vcrc);
    if (all.original_port == 0) all.original_port = bad.original_port;
  }
  for (const auto& [excuse, bad] : excused) report_excused(excuse, bad, out);
  judge_mpa_crcs(facts, out);
  const Totals& totals = facts.totals;
  if (totals.icrc_unchecked > totals.icrc_good + totals.icrc_bad) {
    out.inconclusive(fmt::format(
        "the capture cut {}; capture with snap length 0 to check them",
        counted(totals.icrc_unchecked, "packet before its CRC", "packets before their CRCs")));
  }
}

}  // namespace

extern const Rule bad_crc{
    .id = "bad-crc",
    .severity = Severity::error,
    .meaning = "An ICRC, a VCRC or an MPA CRC is wrong.",
    .details =
        "Scattered errors are damage on the way; errors in all of one sender's packets are a bug "
        "or header rewriting. It is only a note where the receiver acknowledges such packets, or "
        "where another UDP source port makes the ICRC right, which shows that a mirror rewrote it. "
        "Packets cut by a snap length are unchecked, not bad.",
    .advice =
        "Damage on an Ethernet cable fails the FCS first and shows as loss, so suspect the memory "
        "of a switch or NIC on the path: capture at several points to find where it starts. On "
        "InfiniBand, check the link's error counters.",
    .blame =
        "The NIC of {0}, or a device between it and the capture point. A capture on that host's "
        "own link tells which.",
    .grouping = {.by = Grouping::By::culprit,
                 .sums = {"icrc_bad", "vcrc_bad", "mpa_crc_bad", "mpa_crc_good"}},
    .explains = {"packet-loss", "retransmission-storm", "ack-timeout", "no-response",
                 "unanswered-requests", "iwarp-terminate", "job-straggler"},
    .reads = topic::bad_packets | topic::iwarp,
    .grows_with = {{"bad ICRCs", &Totals::icrc_bad},
                   {"bad VCRCs", &Totals::vcrc_bad},
                   {"bad MPA CRCs", &Totals::mpa_crc_bad}},
    .check = check_crcs};

}  // namespace rdmascope::rules
