#include <algorithm>
#include <map>
#include <set>

#include "model/counted/multipath_facts.h"
#include "model/counted/trim_facts.h"
#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

/// All the data between two hosts, against which their trims are set.
struct TrimmedTraffic {
  std::uint64_t packets = 0;
  std::uint64_t resent = 0;
  std::uint64_t sequence_naks = 0;
  std::set<std::uint8_t> dscps;
  std::vector<StreamId> streams;
  bool is_multipath = false;
};

std::map<HostPair, TrimmedTraffic> traffic_with_trims(const Facts& facts, const TrimFacts& trims) {
  std::map<HostPair, TrimmedTraffic> all;
  for (const ClassTraffic& traffic : facts.fabric.classes) {
    if (trims.pairs.contains({traffic.dst, traffic.src}))
      all[{traffic.dst, traffic.src}].sequence_naks += traffic.sequence_naks;
    if (!traffic.is_roce_data() || !trims.pairs.contains({traffic.src, traffic.dst})) continue;
    TrimmedTraffic& pair = all[{traffic.src, traffic.dst}];
    pair.packets += traffic.packets;
    if (traffic.marking.dscp) pair.dscps.insert(*traffic.marking.dscp);
  }
  for (const Stream& stream : facts.streams) {
    const auto found = trims.pairs.find({stream.src, stream.dst});
    if (found == trims.pairs.end()) continue;
    TrimmedTraffic& pair = all[found->first];
    pair.resent += stream.retransmitted_packets;
    if (found->second.qps.contains(stream.dst_qp)) pair.streams.push_back(stream.id);
  }
  for (const auto& [hosts, each] : trims.pairs) all[hosts].packets += each.seen.count;
  if (const auto* multipath = facts.find<MultipathFacts>()) {
    for (const auto& [key, traffic] : multipath->pairs) {
      if (!trims.pairs.contains(key.first)) continue;
      TrimmedTraffic& pair = all[key.first];
      pair.packets += traffic.data.packets - traffic.trimmed;
      pair.resent += traffic.resent;
      pair.is_multipath = true;
    }
  }
  return all;
}

/// A packet broker that slices its copies may mend the IP length too. But it changes no DSCP, and
/// the receiver misses nothing.
bool may_be_sliced_copies(const Trims& trims, const TrimmedTraffic& traffic) {
  const bool changes_class =
      !traffic.dscps.empty() && !std::ranges::includes(traffic.dscps, trims.dscps);
  return trims.seen && !traffic.is_multipath && !changes_class &&
         traffic.resent + traffic.sequence_naks == 0;
}

std::string trim_signs_text(const Trims& trims, const std::string& receiver) {
  std::string text;
  if (trims.seen) {
    text += fmt::format(" {} the capture point with the payload cut off, on DSCP {}.",
                        counted(trims.seen.count, "packet passes", "packets pass"),
                        fmt::join(trims.dscps, " or "));
  }
  if (trims.nacks) {
    text += fmt::format(" {} sent {} for a trim", receiver, counted(trims.nacks.count, "NACK"));
    text += trims.last_hop_nacks == 0 ? "."
            : trims.last_hop_nacks == trims.nacks.count
                ? " at the last hop."
                : fmt::format(", {} of them at the last hop.", grouped(trims.last_hop_nacks));
  }
  return text;
}

void blame_trimming_queue(const HostPair& hosts, const Trims& trims, const Verdicts& out,
                          Finding& finding) {
  if (2 * trims.last_hop_nacks > std::max(trims.nacks.count, trims.seen.count)) {
    finding.blame_network({hosts.second});
    finding.blame = fmt::format(
        "The queue of the switch port to {}, which gets more than its link "
        "can carry.",
        out.host(hosts.second));
    return;
  }
  finding.blame_network();
  const bool before_tap = trims.seen && trims.seen.count >= trims.nacks.count;
  finding.blame = fmt::format(
      "A full switch queue between {} and {}. The switches' trim counters name the port.",
      out.host(hosts.first), before_tap ? "the capture point" : out.host(hosts.second));
}

Finding trimming_finding(const HostPair& hosts, const Trims& trims, const TrimmedTraffic& traffic,
                         const Verdicts& out) {
  Finding finding = out.about(hosts.first, hosts.second, traffic.streams);
  for (const Sightings* signs : {&trims.seen, &trims.nacks, &trims.samples}) finding.cite(*signs);
  const std::uint64_t count = std::max(trims.seen.count, trims.nacks.count);
  const std::uint64_t originals = traffic.packets - std::min(traffic.packets, traffic.resent);
  finding.symptom.along.count = std::max(count, trims.samples.count);
  finding.evidence = {{"trimmed_packets", count},
                      {"seen_trimmed", trims.seen.count},
                      {"trim_nacks", trims.nacks.count},
                      {"last_hop_nacks", trims.last_hop_nacks},
                      {"samples", trims.samples.count},
                      {"packets", originals},
                      {"retransmitted_packets", traffic.resent},
                      {"dscps", trims.dscps}};
  if (!trims.samples) {
    finding.filter =
        fmt::format("(rdma.trimmed || rdma.trim_nack) && {}", frames_filter(finding.span));
  }
  if (may_be_sliced_copies(trims, traffic)) {
    finding.severity = Severity::note;
    finding.confidence = Confidence::medium;
    finding.summary = fmt::format(
        "{} shorter than the UDP length says {}, as after trimming. But no change of DSCP, NAK or "
        "resend bears that out, so a packet broker may have sliced the copies.",
        counted(count, "packet is", "packets are"), out.when(finding.span));
    finding.advice =
        "If a packet broker slices this traffic, have it leave the IP length alone. If not, read "
        "the switches' trim counters.";
    return finding;
  }
  blame_trimming_queue(hosts, trims, out, finding);
  if (count == 0) {
    finding.summary =
        fmt::format("A congested switch trimmed packets {}, as {}.", out.when(finding.span),
                    counted(trims.samples.count, "sFlow sample shows", "sFlow samples show"));
    return finding;
  }
  finding.summary = fmt::format(
      "A congested switch trimmed {}{} {}.{}", counted(count, "packet"),
      count <= originals ? fmt::format(" of {} ({})", grouped(originals), percent(count, originals))
                         : "",
      out.when(finding.span), trim_signs_text(trims, out.host(hosts.second)));
  if (traffic.resent != 0)
    finding.summary +=
        fmt::format(" {} sent again.", counted(traffic.resent, "packet was", "packets were"));
  return finding;
}

void check_packet_trimming(const Facts& facts, const Policy&, Verdicts& out) {
  const auto* trims = facts.find<TrimFacts>();
  if (trims == nullptr) return;
  const auto traffic = traffic_with_trims(facts, *trims);
  for (const auto& [hosts, each] : trims->pairs) {
    Finding finding = trimming_finding(hosts, each, traffic.at(hosts), out);
    if (static_cast<double>(finding.symptom.along.count) >= out.threshold("min_packets"))
      out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule packet_trimming{
    .id = "packet-trimming",
    .severity = Severity::warning,
    .meaning = "A switch had no room for packets, and sent only their headers on.",
    .details =
        "A trimmed packet's IP length fits the frame while its UDP length is still the original. "
        "It "
        "has no ICRC and usually another DSCP, and raises no finding for either. MRC and Ultra "
        "Ethernet also say in a NACK that a packet came trimmed, and whether at the last hop. A "
        "switch that leaves the IP length alone cannot be told from a mirror that cuts its copies. "
        "It is a note where no DSCP, NAK or resend bears the trim out.",
    .advice =
        "Find the full queue by the switches' trim counters (on SONiC, Trim/pkts in `show queue "
        "counters`). At the last hop, too many senders converge on one host: have ECN mark "
        "earlier, "
        "or shrink their windows. Before it, look for a failed link or uneven spraying.",
    .blame = "A full switch queue between {0} and {1}, or a packet broker that slices its copies.",
    .grouping = {.by = Grouping::By::culprit,
                 .what = "Switches trimmed packets",
                 .sums = {"trimmed_packets", "seen_trimmed", "trim_nacks", "last_hop_nacks",
                          "samples", "packets", "retransmitted_packets"}},
    .thresholds = {{"min_packets", 1, "Fewer trims than this between two hosts are passed over."}},
    .explains = {"packet-loss", "ack-timeout", "retransmission-storm", "unprotected-priority",
                 "reordering", "storage-slow", "job-straggler"},
    .reads = topic::trims,
    .check = check_packet_trimming};

}  // namespace rdmascope::rules
