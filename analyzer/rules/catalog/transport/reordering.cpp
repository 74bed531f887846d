#include "rules/iwarp_senders.h"
#include "rules/losses.h"

namespace rdmascope::rules {
namespace {

void judge_iwarp_reordering(const Facts& facts, Verdicts& out) {
  // One or two needless resends are probes for a lost tail, which healthy TCP sends.
  const auto reorders = [](const IwarpSide& side) {
    return side.tcp.late_originals || side.tcp.needless_resends.count >= 3;
  };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, reorders)) {
    const TcpTrouble tcp = tcp_trouble_of(senders);
    Finding finding = about_senders(out, senders);
    finding.variant = "iwarp";
    finding.severity = Severity::note;
    finding.cite(tcp.late_originals);
    finding.cite(tcp.needless_resends);
    const std::string needless = counted(tcp.needless_resends.count, "segment");
    if (tcp.late_originals) {
      finding.summary =
          fmt::format("{} of iWARP traffic came out of order {}.",
                      counted(tcp.late_originals.count, "TCP segment"), out.when(finding.span));
      if (tcp.needless_resends) {
        finding.summary += fmt::format(" TCP resent {} that had not been lost.", needless);
      }
    } else {
      finding.confidence = Confidence::medium;
      finding.summary = fmt::format(
          "TCP resent {} of iWARP traffic {}, and the receiver got the originals too. They were "
          "not lost, but reordered or delayed after the tap.",
          needless, out.when(finding.span));
    }
    std::uint64_t resent_back = 0;
    for (const IwarpSender& sender : senders)
      resent_back += sender.peer->tcp.needless_resends.count;
    if (resent_back != 0) {
      finding.summary += fmt::format(" In the other direction, TCP resent {} needlessly.",
                                     counted(resent_back, "segment"));
    }
    finding.advice =
        "TCP restores the order, at some cost in speed. Keep each connection on one path: hash by "
        "flow on ECMP groups and bonds, and avoid round-robin or per-packet spraying.";
    finding.evidence = {{"late_segments", tcp.late_originals.count},
                        {"needless_resends", tcp.needless_resends.count}};
    out.add(std::move(finding));
  }
}

void check_reordering(const Facts& facts, const Policy&, Verdicts& out) {
  judge_iwarp_reordering(facts, out);
  auto groups = losses_by_hosts(facts, {LossCause::reordered});
  std::map<HostPair, Sightings> late;
  for (const StreamLosses& lossy : facts.transport.losses) {
    if (!lossy.late_originals) continue;
    const Stream& stream = facts.streams[lossy.stream];
    late[{stream.src, stream.dst}].add(lossy.late_originals);
    PairLosses& group = groups[{stream.src, stream.dst}];
    group.src = stream.src;
    group.dst = stream.dst;
    group.streams.push_back(stream.id);
  }
  auto weighed = weigh_losses(facts);
  for (const auto& [hosts, group] : groups) {
    const Sightings& originals = late[hosts];
    const LossTally& naks = group.total;
    if (!originals && !naks.events) continue;
    const LossTally& others = weighed[hosts].like_reordering.total;
    Finding finding = finding_about(group, out);
    finding.cite(originals);
    finding.cite(others.events);
    add_time(finding.time_lost, others.time_lost);
    if (originals) finding.episodes.add(originals.span);
    finding.summary = originals
                          ? fmt::format("{} overtaken by later ones {}.",
                                        counted(originals.count, "packet was", "packets were"),
                                        out.when(finding.span))
                          : fmt::format(
                                "Packets reached {} out of order {}: it reported gaps, which "
                                "were filled sooner than a resend could have arrived.",
                                out.host(hosts.second), out.when(finding.span));
    if (naks.events) {
      finding.severity = Severity::warning;
      finding.summary += fmt::format(
          " They were not lost, but {} asked for a resend {}, and {} sent again.",
          out.host(hosts.second),
          naks.events.count == 1 ? "once" : grouped(naks.events.count) + " times",
          counted(naks.resent_packets + others.resent_packets, "packet was", "packets were"));
      if (others.events) {
        finding.summary += fmt::format(
            " That includes the resends after {}, for which this capture cannot tell a late packet "
            "from a lost one.",
            counted(others.events.count, "more NAK or rewind", "more NAKs or rewinds"));
      }
      finding.counters = {out.counter(CounterId::out_of_sequence, hosts.second)};
    } else if (!facts.transport.sees(hosts.second, hosts.first)) {
      finding.summary += " The receiver's answers are not in the capture.";
    } else {
      finding.summary += " None drew a NAK, as is normal with adaptive routing or packet spraying.";
      finding.advice = "Nothing, while the receiver accepts packets out of order.";
    }
    finding.evidence = {{"reordered_packets", originals.count},
                        {"naks", naks.events.count},
                        {"naks_undecided", others.events.count},
                        {"retransmitted_packets", naks.resent_packets + others.resent_packets}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule reordering{
    .id = "reordering",
    .severity = Severity::note,
    .meaning = "Packets arrived late, but were not lost.",
    .details =
        "It is a warning once the late packets draw NAKs. A tap beyond the place where they "
        "are overtaken sees them; one before it sees only NAKs that an ACK takes back sooner than "
        "a resend could arrive. After a NAK, a late original is told from a resend by its "
        "IPv4 identification, or by its PSN coming twice. A capture that merges several queues can "
        "reorder packets too.",
    .advice =
        "Turn off per-packet load balancing for this class, or enable out-of-order receive on the "
        "NICs.",
    .blame =
        "Load balancing between {0} and {1} that sends one QP's packets down several paths. "
        "Captures at both ends, compared with `rdmascope path`, would show where.",
    .grouping = {.by = Grouping::By::culprit,
                 .sums = {"reordered_packets", "naks", "naks_undecided", "retransmitted_packets",
                          "late_segments", "needless_resends"}},
    .explains = {"retransmission-storm", "packet-loss"},
    .reads = topic::streams | topic::iwarp,
    .grows_with = {{"late packets", &Totals::reordered_packets}},
    .check = check_reordering};

}  // namespace rdmascope::rules
