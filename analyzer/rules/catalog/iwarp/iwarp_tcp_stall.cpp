#include "rules/iwarp_senders.h"

namespace rdmascope::rules {
namespace {

std::string where_segments_were_lost(const TcpTrouble& tcp) {
  const std::uint64_t lost = tcp.resends.count - tcp.already_received;
  if (lost == 0) return "The data had arrived, so its ACKs were lost or late.";
  if (tcp.lost_before_tap == lost) return "The originals were lost before the tap.";
  if (tcp.lost_before_tap == 0) return "The originals passed the tap, so the loss is beyond it.";
  return fmt::format("Of the originals, {} went missing before the tap and {} beyond it.",
                     grouped(tcp.lost_before_tap), grouped(lost - tcp.lost_before_tap));
}

void judge_tcp_loss(const IwarpSenders& senders, Verdicts& out) {
  const TcpTrouble tcp = tcp_trouble_of(senders);
  Finding finding = about_senders(out, senders);
  finding.cite(tcp.resends);
  const std::uint64_t placed =
      std::min(tcp.resends.count, tcp.lost_before_tap + tcp.already_received);
  finding.symptom.along = {tcp.resends.count, tcp.lost_before_tap, tcp.resends.count - placed};
  finding.time_lost = tcp.recovery_wait;
  add_time(finding.time_lost, tcp.timeout_wait);
  finding.summary = fmt::format(
      "TCP resent {} {}{}, which held the stream up for {}. {}{}",
      counted(tcp.resends.count, "segment"), out.when(finding.span),
      tcp.timeouts != 0 ? fmt::format(", {} after a timeout", grouped(tcp.timeouts)) : "",
      human_duration(finding.time_lost), where_segments_were_lost(tcp),
      tcp.unrecovered ? " The last was never acknowledged." : "");
  finding.counters = {out.counter(CounterId::tcp_resends, senders[0].side->host)};
  finding.evidence = {{"cause", "retransmission"},
                      {"retransmitted_segments", tcp.resends.count},
                      {"lost_before_tap", tcp.lost_before_tap},
                      {"timeouts", tcp.timeouts},
                      {"recovered", !tcp.unrecovered}};
  out.add(std::move(finding));
}

void judge_zero_window(const IwarpSenders& senders, Verdicts& out) {
  const TcpTrouble tcp = tcp_trouble_of(senders);
  Finding finding = about_senders(out, senders);
  finding.variant = "zero-window";
  finding.blame_host(senders[0].peer->host);
  // The segments that close a window carry the stream of the data that they acknowledge.
  finding.cite(tcp.zero_windows);
  finding.time_lost = tcp.window_wait;
  if (tcp.window_wait < out.threshold("zero_window_ms") * millisecond) {
    finding.severity = Severity::note;
  }
  finding.summary = fmt::format(
      "{} advertised a zero TCP window {} {}, and nothing could be sent to it for {}.{}",
      out.host(senders[0].peer->host), counted(tcp.zero_windows.count, "time"),
      out.when(finding.span), human_duration(tcp.window_wait),
      tcp.window_stayed_closed ? " It was still closed at the end." : "");
  finding.advice =
      "The receiver is not keeping up, and the network is not at fault. Look at its CPU and PCIe "
      "load, and raise its TCP receive window (net.ipv4.tcp_rmem for siw).";
  finding.evidence = {{"cause", "zero-window"},
                      {"zero_windows", tcp.zero_windows.count},
                      {"recovered", !tcp.window_stayed_closed}};
  out.add(std::move(finding));
}

}  // namespace

extern const Rule iwarp_tcp_stall{
    .id = "iwarp-tcp-stall",
    .severity = Severity::warning,
    .meaning = "TCP under an iWARP connection lost segments, or its receiver closed the window.",
    .details =
        "Time lost runs from the last progress to each resend, or for as long as the window is "
        "zero. A prompt resend does not count if the receiver had acknowledged the data, or "
        "reports getting it twice (D-SACK): that is reordering. Nor do late originals, copies made "
        "by a mirror, or segments that only the capture missed. With a receiver that sends no "
        "D-SACK, reordering beyond the tap looks like loss.",
    .advice =
        "Find the port that drops: read the discard and error counters along the path. If it is "
        "congested, use ECN or give iWARP a class of its own.",
    .blame =
        "The network between {0} and {1}; this capture cannot tell which link. Captures at both "
        "ends would narrow it down.",
    .grouping = {.by = Grouping::By::loss_rate,
                 .what = "TCP had to resend a segment",
                 .sums = {"retransmitted_segments", "lost_before_tap", "timeouts", "zero_windows"},
                 .combine =
                     [](Json& whole, const Json& part) {
                       whole["recovered"] =
                           whole.value("recovered", true) && part.value("recovered", true);
                     }},
    .thresholds = {{"zero_window_ms", 1, "A window closed for less than this in all is a note."}},
    .explains = {"storage-slow", "storage-stall"},
    .reads = topic::iwarp,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      const auto resent = [](const IwarpSide& side) { return bool{side.tcp.resends}; };
      const auto was_stopped = [](const IwarpSide& side) { return bool{side.tcp.zero_windows}; };
      const auto has_open_holes = [](const IwarpSide& side) { return bool{side.tcp.open_holes}; };
      for (const auto& senders : iwarp_senders_with(facts, resent)) judge_tcp_loss(senders, out);
      for (const auto& senders : iwarp_senders_with(facts, was_stopped)) {
        judge_zero_window(senders, out);
      }
      if (!iwarp_senders_with(facts, has_open_holes).empty()) {
        out.inconclusive(
            "TCP segments are missing, and neither an ACK nor a resend shows whether the network "
            "or the capture lost them. Capture both directions, and for longer.");
      }
    }};

}  // namespace rdmascope::rules
