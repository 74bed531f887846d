#include "rules/loss_counters.h"
#include "rules/losses.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::rules {
namespace {

constexpr NamedCause timeout_kinds[] = {
    {LossCause::timeout_data_lost, "data",
     "the data or its resend was lost, and no NAK repaired it"},
    {LossCause::timeout_ack_lost, "ack", "the data had arrived, and its ACK was lost"},
    {LossCause::timeout_nothing_lost, "nothing",
     "nothing was lost: the timer fired before the ACK could arrive"},
    {LossCause::timeout_unexplained, "unknown",
     "this tap does not show whether the data or its ACK was lost"},
};

void report_timeouts(const PairLosses& timeouts, Verdicts& out) {
  Finding finding = finding_about(timeouts, out);
  const LossTally& total = timeouts.total;
  const int exponent = implied_timeout_exponent(total.longest_wait);
  finding.evidence = {{"timeouts", total.events.count},
                      {"shortest_wait_s", to_seconds(total.shortest_wait)},
                      {"longest_wait_s", to_seconds(total.longest_wait)},
                      {"timeout_exponent", exponent},
                      {"retransmitted_packets", total.resent_packets}};
  std::vector<std::string> causes;
  std::uint64_t most = 0;
  for (const NamedCause& kind : timeout_kinds) {
    const std::uint64_t count = timeouts.count(kind.kind);
    if (count == 0) continue;
    causes.push_back(count == total.events.count
                         ? kind.words
                         : fmt::format("in {}, {}", grouped(count), kind.words));
    finding.evidence["timeouts_by_what_was_lost"][kind.key] = count;
    if (count > most) finding.evidence["lost"] = kind.key;
    most = std::max(most, count);
  }
  std::string verdict = fmt::format("{}", fmt::join(causes, "; "));
  verdict[0] = static_cast<char>(std::toupper(verdict[0]));
  const bool early = timeouts.count(LossCause::timeout_nothing_lost) == total.events.count;
  finding.summary = fmt::format(
      "The sender resent {} {}, after {}{} of silence{}. {}.",
      total.events.count == 1 ? "once" : grouped(total.events.count) + " times", out.when(finding),
      total.events.count == 1 ? "" : "up to ", human_duration(total.longest_wait),
      early ? ""
            : fmt::format(", which suggests timeout exponent {} ({})", exponent,
                          human_duration(timeout_of_exponent(std::min(exponent, 31)))),
      verdict);
  if (early) {
    finding.advice =
        "The network is not at fault. Raise the QP's timeout (NCCL_IB_TIMEOUT, perftest -u), or "
        "turn off adaptive retransmission (roce_adp_retrans_en). Soft-RoCE's timer fires early by "
        "itself.";
  }
  finding.counters = timeout_counters(timeouts.src, out);
  if (timeouts.count(LossCause::timeout_ack_lost) +
          timeouts.count(LossCause::timeout_nothing_lost) !=
      0)
    finding.counters.push_back(out.counter(CounterId::duplicate_requests, timeouts.dst));
  out.add(std::move(finding));
}

}  // namespace

extern const Rule ack_timeout{
    .id = "ack-timeout",
    .severity = Severity::warning,
    .meaning = "A sender waited in silence for its timer, and then resent.",
    .details =
        "A NAK repairs a loss within a round trip, but none comes when the last packet of a burst, "
        "an ACK or the NAK itself is lost; the stream then stalls for 4.096 µs · 2^n. The ACKs "
        "that the resends draw often show what was lost. A real timer may run up to four times "
        "long, so the exponent may be up to 2 too high. What counts as silence scales with the "
        "stream's round trip.",
    .advice =
        "Find the loss, in both directions: ACKs need a lossless or strict class too. Meanwhile a "
        "lower timeout (NCCL_IB_TIMEOUT, perftest -u) shortens each stall.",
    .thresholds = {{"min_events", 1,
                    "Fewer timeouts than this between two hosts are passed over."}},
    .reads = topic::streams,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const auto& [hosts, timeouts] : losses_by_hosts(
               facts, {LossCause::timeout_data_lost, LossCause::timeout_ack_lost,
                       LossCause::timeout_nothing_lost, LossCause::timeout_unexplained})) {
        if (static_cast<double>(timeouts.total.events.count) >= out.threshold("min_events"))
          report_timeouts(timeouts, out);
      }
    }};

}  // namespace rdmascope::rules
