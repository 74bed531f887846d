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
     "the capture does not show whether the data or its ACK was lost"},
};

/// What the waits say of the sender's timer.
struct TimerReading {
  std::optional<int> exponent;
  /// It ends a sentence about the waits.
  std::string words;
  /// The waits are not the QP's timeout, and ConnectX's adaptive retransmission would explain them.
  bool maybe_adaptive = false;
};

/// The timeout that a handshake gave each stream.
using AgreedTimeouts = std::map<StreamId, int>;

AgreedTimeouts agreed_timeouts(const Facts& facts) {
  AgreedTimeouts agreed;
  for (const Connection& connection : facts.transport.connections) {
    if (connection.ack_timeout == 0) continue;
    agreed[connection.client_stream] = agreed[connection.server_stream] = connection.ack_timeout;
  }
  return agreed;
}

TimerReading read_timer(const PairLosses& timeouts, const AgreedTimeouts& agreed) {
  // ConnectX's timer never runs shorter than this on RoCE.
  constexpr int connectx_floor = 17;
  const LossTally& total = timeouts.total;
  const bool roce = !timeouts.src.is_lid();
  const auto named = [](int exponent) {
    return fmt::format("{} ({})", exponent, human_duration(timeout_of_exponent(exponent)));
  };
  if (const auto found = agreed.find(timeouts.streams.front()); found != agreed.end()) {
    // InfiniBand lets a timer run up to four times long.
    const Nanos timeout = timeout_of_exponent(found->second);
    if (total.shortest_wait >= timeout - timeout / 8 && total.longest_wait <= 4 * timeout)
      return {found->second, ", which fits the handshake's QP timeout of " + named(found->second)};
    return {std::nullopt, ", although the handshake gave a QP timeout of " + named(found->second),
            roce && total.shortest_wait < timeout};
  }
  const std::optional<int> exponent =
      timeout_exponent_of(total.shortest_wait, total.longest_wait, total.events.count);
  if (!exponent) return {std::nullopt, ", which matches no one QP timeout", roce};
  return {exponent,
          fmt::format(", which matches a QP timeout of {}{}", named(*exponent),
                      roce && *exponent == connectx_floor ? ", or any lower one on ConnectX" : "")};
}

void report_timeouts(const Facts& facts, const PairLosses& timeouts, const AgreedTimeouts& agreed,
                     Verdicts& out) {
  Finding finding = finding_about(timeouts, out);
  const LossTally& total = timeouts.total;
  const bool early = timeouts.count(LossCause::timeout_nothing_lost) == total.events.count;
  const TimerReading timer = early ? TimerReading{} : read_timer(timeouts, agreed);
  finding.evidence = {{"timeouts", total.events.count},
                      {"shortest_wait_s", to_seconds(total.shortest_wait)},
                      {"longest_wait_s", to_seconds(total.longest_wait)},
                      {"timeout_exponent", timer.exponent ? Json(*timer.exponent) : Json()},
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
  std::string waits = human_duration(total.longest_wait);
  if (human_duration(total.shortest_wait) != waits)
    waits = fmt::format("{} to {}", human_duration(total.shortest_wait), waits);
  finding.summary =
      fmt::format("{} resent {} {}, after waiting {}{}. {}.", out.host(timeouts.src),
                  total.events.count == 1 ? "once" : grouped(total.events.count) + " times",
                  out.when(finding), waits, timer.words, verdict);
  finding.symptom.along.count = total.events.count;
  if (early) {
    finding.symptom.kind = "early";
    const Totals& totals = facts.totals;
    const bool congested = totals.sequence_naks + totals.pfc_frames + totals.pause_frames +
                               totals.cnps + totals.ce_packets !=
                           0;
    if (!congested) finding.blame_host(timeouts.src);
    finding.blame = fmt::format(
        "The retry timer of {}, which is shorter than the round trip{}.", out.host(timeouts.src),
        congested ? ", or the congestion that lengthens it. A capture of an idle path would tell"
                  : "");
    finding.advice =
        "The network is not at fault. Raise the QP's timeout (NCCL_IB_TIMEOUT, perftest -u), or "
        "turn off adaptive retransmission (roce_adp_retrans_en). Soft-RoCE's timer fires early by "
        "itself.";
  } else if (!timer.exponent) {
    finding.advice = "Find the loss, in both directions: ACKs need a lossless or strict class too.";
    if (timer.maybe_adaptive) {
      finding.advice +=
          " Leave the QP's timeout as it is: ConnectX's adaptive retransmission resends on a timer "
          "of its own, and counts that in roce_adp_retrans.";
    }
  }
  if (timeouts.count(LossCause::timeout_ack_lost) == total.events.count) {
    finding.blame = fmt::format(
        "The way back from {} to {}, which loses ACKs. Captures at both ends, compared with "
        "`rdmascope path`, would show where.",
        out.host(timeouts.dst), out.host(timeouts.src));
  }
  finding.counters = timeout_counters(timeouts.src, out);
  if (timeouts.count(LossCause::timeout_ack_lost) +
          timeouts.count(LossCause::timeout_nothing_lost) !=
      0)
    finding.counters.push_back(out.counter(CounterId::duplicate_requests, timeouts.dst));
  out.add(std::move(finding));
}

void combine_timeouts(Json& whole, const Json& part) {
  whole["shortest_wait_s"] =
      std::min(whole.value("shortest_wait_s", 0.0), part.value("shortest_wait_s", 0.0));
  whole["longest_wait_s"] =
      std::max(whole.value("longest_wait_s", 0.0), part.value("longest_wait_s", 0.0));
  if (whole["timeout_exponent"] != part.at("timeout_exponent")) whole["timeout_exponent"] = nullptr;
  const Json counts = whole["timeouts_by_what_was_lost"];
  whole["lost"] = std::max_element(counts.begin(), counts.end()).key();
}

}  // namespace

extern const Rule ack_timeout{
    .id = "ack-timeout",
    .severity = Severity::warning,
    .meaning = "A sender waited in silence for its timer, and then resent.",
    .details =
        "A NAK repairs a loss within a round trip, but none comes when the last packet of a burst, "
        "an ACK or the NAK itself is lost; the stream then stalls for 4.096 µs · 2^n. The ACKs "
        "that the resends draw often show what was lost. The exponent n is given only if all waits "
        "are within 15% of that time (5% for one or two waits), or fit the handshake's. "
        "A timer may run up to four times long, so without a handshake the setting may be up to 2 "
        "lower. What counts as silence scales with the "
        "stream's round trip.",
    .advice =
        "Find the loss, in both directions: ACKs need a lossless or strict class too. A "
        "lower timeout (NCCL_IB_TIMEOUT, perftest -u) shortens each stall, on ConnectX only down "
        "to 537 ms, but a long outage then ends the job sooner.",
    .blame =
        "This capture cannot tell where between {0} and {1} the packet or its ACK went missing. "
        "Captures at both ends, compared with `rdmascope path`, would show that.",
    .grouping = {.by = Grouping::By::loss_rate,
                 .what = "Senders had to wait for their timer and resend",
                 .sums = {"timeouts", "retransmitted_packets", "timeouts_by_what_was_lost"},
                 .combine = combine_timeouts},
    .thresholds = {{"min_events", 1,
                    "Fewer timeouts than this between two hosts are passed over."}},
    .explains = {"storage-slow", "storage-stall", "job-straggler"},
    .reads = topic::streams,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      std::optional<AgreedTimeouts> agreed;
      for (const auto& [hosts, timeouts] : losses_by_hosts(
               facts, {LossCause::timeout_data_lost, LossCause::timeout_ack_lost,
                       LossCause::timeout_nothing_lost, LossCause::timeout_unexplained})) {
        if (static_cast<double>(timeouts.total.events.count) < out.threshold("min_events"))
          continue;
        if (!agreed) agreed = agreed_timeouts(facts);
        report_timeouts(facts, timeouts, *agreed, out);
      }
    }};

}  // namespace rdmascope::rules
