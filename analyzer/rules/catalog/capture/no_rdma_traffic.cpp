#include "rules/rule.h"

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

void check_for_rdma(const Facts& facts, const Policy&, Verdicts& out) {
  check_further_points(facts, out);
  const Census& census = facts.census;
  const Totals& totals = facts.totals;
  if (totals.rdma_packets + totals.pfc_frames + totals.pause_frames +
              census.count(PacketKind::link_control) !=
          0 ||
      !facts.streams.empty())
    return;
  constexpr std::pair<PacketKind, const char*> kinds[] = {
      {PacketKind::tcp, "TCP"},
      {PacketKind::ip, "other IP"},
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
  std::uint64_t opaque = census.count(PacketKind::unknown_link);
  for (const auto& [wrapping, frames] : facts.fabric.undecoded) opaque += frames;
  finding.summary = totals.frames == 0
                        ? "The capture holds no frames."
                        : fmt::format("{} among {}: {}.",
                                      opaque != 0 || census.unreadable
                                          ? "No RDMA, PFC or PAUSE frame could be decoded"
                                          : "There is no RDMA, PFC or PAUSE frame",
                                      counted(totals.frames, "frame"), listed(parts, parts.size()));
  if (opaque != 0) {
    finding.summary +=
        fmt::format(" {} could not be looked into, and may hold RDMA.", counted(opaque, "frame"));
  }
  if (opaque > totals.frames / 2) {
    finding.advice =
        "See in Wireshark what these frames are. If they wrap RDMA, capture where it is not "
        "wrapped, or strip the outer headers (editcap -C). If not, capture on the RDMA device or "
        "mirror the switch port.";
  }
  if (facts.capture.frames_left_out != 0)
    finding.summary += fmt::format(" The filter or time window left out {}.",
                                   counted(facts.capture.frames_left_out, "frame"));
  if (facts.capture.frames_left_out != 0)
    finding.advice = "Widen the filter or the time window, or leave them off.";
  if (census.unreadable)
    finding.advice =
        "The snap length is too short to show the transport headers. Capture again with -s 128 or "
        "more.";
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
        "and IPoIB (link type 242) do not count. It is an error so that a CI job cannot pass on an "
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
