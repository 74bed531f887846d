#include <algorithm>

#include "model/counted/sflow_facts.h"
#include "rules/unfollowed.h"

namespace rdmascope::rules {
namespace {

/// The totals of a path are those of its first point alone.
void check_further_points(const Facts& facts, Verdicts& out) {
  const auto& points = facts.path.points;
  for (std::size_t i = 1; i < points.size() && points[0].rdma_packets != 0; ++i) {
    if (points[i].rdma_packets != 0) continue;
    // Beyond a black hole, a sound capture holds only other traffic.
    const auto& stalls = facts.transport.stalls;
    if (points[i].frames != 0 && std::any_of(stalls.begin(), stalls.end(),
                                             [](const Stall& stall) { return !stall.recovered; }))
      continue;
    Finding finding;
    finding.variant = fmt::format("point={}", i);
    finding.subject = points[i].label;
    finding.summary = fmt::format(
        "{} holds no RDMA packet among its {}, so nothing was compared with it. Either no RDMA "
        "traffic reached that point, or the capture there could not see it.",
        points[i].label, counted(points[i].frames, "frame"));
    finding.evidence = {{"frames", points[i].frames}};
    out.add(std::move(finding));
  }
}

/// A tunnel on a port of the site's own choosing looks like any other UDP.
void explain_plain_udp(const Facts& facts, Finding& finding) {
  const auto& ports = facts.census.udp_ports;
  const auto busiest =
      std::ranges::max_element(ports, {}, [](const auto& port) { return port.second; });
  if (busiest == ports.end() || busiest->second <= facts.totals.frames / 2) return;
  finding.summary += fmt::format(" UDP port {} takes {} of the frames.", busiest->first,
                                 percent(busiest->second, facts.totals.frames));
}

void explain_sflow_without_rdma(const Facts& facts, Finding& finding) {
  const auto* sflow = facts.find<SflowFacts>();
  if (sflow == nullptr) return;
  finding.summary += fmt::format(" The sFlow holds {} and {}, none of RDMA.",
                                 counted(sflow->packet_samples, "packet sample"),
                                 counted(sflow->discards, "drop notice"));
  if (sflow->datagrams <= facts.totals.frames / 2) return;
  finding.advice =
      "Turn on packet sampling, with a header of 128 bytes, on the switch ports that carry RDMA, "
      "and capture while a job runs.";
}

void check_for_rdma(const Facts& facts, const Policy&, Verdicts& out) {
  check_further_points(facts, out);
  const Census& census = facts.census;
  const Totals& totals = facts.totals;
  if (holds_rdma(facts)) return;
  constexpr std::pair<PacketKind, const char*> kinds[] = {
      {PacketKind::tcp, "TCP"},
      {PacketKind::ip, "other IP"},
      {PacketKind::sflow, "sFlow"},
      {PacketKind::lldp, "LLDP"},
      {PacketKind::ip_over_infiniband, "IPoIB without InfiniBand headers"},
      {PacketKind::rdma_no_bth, "RDMA without a whole transport header"},
      {PacketKind::unknown_link, "of a link type that is not decoded"},
      {PacketKind::other, "not IP"}};
  // It has no span, so that no frame of an unrelated capture gets an expert item in Wireshark.
  Finding finding;
  std::vector<std::string> parts;
  for (const auto& [kind, name] : kinds) {
    if (census.count(kind) != 0)
      parts.push_back(fmt::format("{} {}", grouped(census.count(kind)), name));
  }
  const UndecodedFrames undecoded = undecoded_frames(facts);
  finding.summary =
      totals.frames == 0
          ? "The capture holds no frames."
          : fmt::format("{} among {}: {}.",
                        undecoded.frames ? "No RDMA, PFC or PAUSE frame could be decoded"
                                         : "There is no RDMA, PFC or PAUSE frame",
                        counted(totals.frames, "frame"), listed(parts, parts.size()));
  if (undecoded.frames) finding.summary += " " + undecoded.sentence(totals.frames);
  explain_plain_udp(facts, finding);
  explain_sflow_without_rdma(facts, finding);
  if (undecoded.frames.count > totals.frames / 2 || census.unreadable)
    finding.advice = undecoded.advice;
  if (facts.capture.frames_left_out != 0)
    finding.summary += fmt::format(" The filter or time window left out {}.",
                                   counted(facts.capture.frames_left_out, "frame"));
  if (facts.capture.frames_left_out != 0)
    finding.advice = "Widen the filter or the time window, or leave them off.";
  finding.evidence = {{"frames", totals.frames}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule no_rdma_traffic{
    .id = "no-rdma-traffic",
    .severity = Severity::error,
    .meaning = "The capture holds no RDMA, PFC or PAUSE frame.",
    .details =
        "An RDMA NIC bypasses the kernel, so a capture on its network interface looks quiet. LLDP "
        "and IPoIB (link type 242) do not count, and sFlow counts only for what it samples. It is "
        "an error so that a CI job cannot pass on an "
        "empty capture.",
    .advice =
        "Capture on the RDMA device and not on its network interface: ibdump -d mlx5_0, or tcpdump "
        "-i mlx5_0 -s 128 -w "
        "rdma.pcap if its libpcap has RDMA support, which Debian's lacks. Both need an NVIDIA NIC; "
        "with others, mirror both directions of the switch port.",
    .blame =
        "Probably the place or the way in which the capture was taken. If that can see RDMA, then "
        "none was sent, or it was dropped before this point: a capture at the sender tells which.",
    .reads = topic::census,
    .also_extract = AlsoExtract::every_frame,
    .check = check_for_rdma};

}  // namespace rdmascope::rules
