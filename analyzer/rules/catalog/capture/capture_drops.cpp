#include "rules/iwarp_senders.h"
#include "rules/rule.h"

namespace rdmascope::rules {
namespace {

void judge_iwarp_capture_holes(const Facts& facts, Verdicts& out) {
  const auto has_holes = [](const IwarpSide& side) { return bool{side.tcp.capture_holes}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_holes)) {
    const TcpTrouble tcp = tcp_trouble_of(senders);
    Finding finding = about_senders(out, senders);
    finding.cite(tcp.capture_holes);
    finding.summary = fmt::format(
        "The capture lacks {} of iWARP traffic in {} {}. TCP acknowledged those bytes and never "
        "resent them, so the network did not lose them. Their FPDUs are not counted.",
        human_bytes(tcp.capture_missed_bytes), counted(tcp.capture_holes.count, "place"),
        out.when(finding.span));
    finding.evidence = {{"tcp_holes", tcp.capture_holes.count},
                        {"missed_bytes", tcp.capture_missed_bytes}};
    out.add(std::move(finding));
  }
}

void check_capture_drops(const Facts& facts, const Policy&, Verdicts& out) {
  Sightings missed;
  std::uint64_t undetermined = 0;
  std::uint64_t seen = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  Finding finding;
  for (const StreamLosses& lossy : facts.transport.losses) {
    if (!lossy.capture_missed && !lossy.undetermined) continue;
    if (lossy.capture_missed) finding.streams.push_back(lossy.stream);
    missed.add(lossy.capture_missed);
    messages += lossy.missed_messages;
    bytes += lossy.missed_bytes;
    undetermined += lossy.undetermined.count;
    seen += facts.streams[lossy.stream].packets;
  }
  std::uint64_t admitted = 0;
  for (const CaptureInterface& interface : facts.capture.interfaces)
    admitted += interface.dropped.value_or(0);
  const bool sampled = missed.count + undetermined > 4 * seen && seen >= 16;

  std::vector<std::string> sentences;
  if (missed) {
    sentences.push_back(fmt::format(
        "{0} acknowledged and never captured: the network delivered {1}, and the capture missed "
        "{1} "
        "or is on only one of several paths. The streams' figures include {2}about {3} "
        "that PSNs and ACKs show for {1}.",
        counted(missed.count, "packet was", "packets were"), missed.count == 1 ? "it" : "them",
        messages != 0 ? fmt::format("the {} and ", counted(messages, "message")) : "",
        human_bytes(bytes)));
  }
  if (sampled)
    sentences.push_back(fmt::format(
        "Only {} of the PSNs are present, as in a sampled capture, so loss may go unseen.",
        percent(seen, seen + missed.count + undetermined)));
  if (admitted != 0)
    sentences.push_back(
        fmt::format("The capturing tool reports {}.", counted(admitted, "dropped packet")));
  if (!sentences.empty()) {
    finding.summary = fmt::format("{}", fmt::join(sentences, " "));
    finding.cite(missed);
    if (missed)
      finding.filter =
          fmt::format("rdma.analysis.gap || rdma.analysis.acked_unseen || frame.number in {{{}}}",
                      fmt::join(missed.frames, ", "));
    finding.evidence = {{"capture_missed_packets", missed.count},
                        {"missed_messages", messages},
                        {"missed_bytes", bytes},
                        {"dropped_by_tool", admitted},
                        {"sampled", sampled}};
    out.add(std::move(finding));
  }
  judge_iwarp_capture_holes(facts, out);
}

}  // namespace

extern const Rule capture_drops{
    .id = "capture-drops",
    .severity = Severity::note,
    .meaning = "The capture missed packets that the network delivered.",
    .details =
        "A PSN that is acknowledged and never resent must have arrived. Most capture tools for "
        "RDMA devices report no drops whatever happens. Real loss can occur in the same capture, "
        "and is reported apart.",
    .advice =
        "For a fuller capture use a short snap length (-s 128), a larger buffer (ibdump -b 15, or "
        "13 on ConnectX-3; tcpdump -B, which does nothing on an RDMA device), or a mirror port as "
        "fast as both directions together.",
    .blame = "The capture, and not the network.",
    .reads = topic::streams | topic::iwarp,
    .check = check_capture_drops};

}  // namespace rdmascope::rules
