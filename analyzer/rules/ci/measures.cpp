#include "rules/ci/measures.h"

#include <algorithm>

namespace rdmascope {
namespace {

using Measured = std::optional<double>;

Measured quotient(double part, double whole) {
  return whole > 0 ? Measured{part / whole} : std::nullopt;
}

template <typename Part>
double sum_over_streams(const CaptureReport& capture, Part part) {
  double sum = 0;
  for (const Stream& stream : capture.streams) sum += static_cast<double>(part(stream));
  return sum;
}

double payload_of(const CaptureReport& capture) {
  return sum_over_streams(capture, [](const Stream& s) { return s.payload_bytes; });
}

/// Over the time in which there was RDMA traffic, however long the capture ran around it.
Measured goodput_gbps(const CaptureReport& capture) {
  Nanos first = latest_time;
  Nanos last = 0;
  for (const Stream& stream : capture.streams) {
    if (stream.payload_bytes == 0) continue;
    first = std::min(first, stream.span.first.time);
    last = std::max(last, stream.span.last.time);
  }
  const double delivered =
      sum_over_streams(capture, [](const Stream& s) { return s.delivered_bytes(); });
  return quotient(8 * delivered, static_cast<double>(last - first));
}

Measured worst_ack_latency_us(const CaptureReport& capture) {
  Measured worst;
  for (const Stream& stream : capture.streams) {
    if (stream.ack_latency.samples == 0) continue;
    worst = std::max(worst.value_or(0), to_seconds(stream.ack_latency.p99) * 1e6);
  }
  return worst;
}

}  // namespace

std::optional<double> measure_of(const CaptureReport& capture, std::string_view name) {
  const Totals& totals = capture.totals;
  if (name == "icrc_bad" && totals.icrc_unchecked > 0 && totals.icrc_good + totals.icrc_bad == 0) {
    return std::nullopt;
  }
  for (const TotalsKey& key : totals_keys) {
    if (key.name == name) return static_cast<double>(totals.*key.member);
  }
  const auto percent_of_packets = [&](std::uint64_t count) {
    const std::uint64_t copies = std::min(totals.duplicated_packets, totals.rdma_packets);
    return quotient(100.0 * static_cast<double>(count),
                    static_cast<double>(totals.rdma_packets - copies));
  };
  const auto not_listed = capture.details.value("streams_not_listed", std::uint64_t{0});
  if (name == "streams") return static_cast<double>(capture.streams.size() + not_listed);
  // The streams that lost time are listed before any others, until a limit is reached.
  const bool lacks_streams =
      not_listed != 0 &&
      (name == "payload_bytes" || name == "goodput_gbps" || name == "ack_latency_p99_us" ||
       (name == "time_lost_ms" && capture.capped_check() != nullptr));
  if (lacks_streams) return std::nullopt;
  if (name == "payload_bytes") return payload_of(capture);
  if (name == "goodput_gbps") return goodput_gbps(capture);
  if (name == "retransmitted_percent") return percent_of_packets(totals.retransmitted_packets);
  if (name == "ce_percent") return percent_of_packets(totals.ce_packets);
  const WorstPause& pause = capture.worst_pause;
  if (name == "paused_percent" && pause.measured) return pause.percent;
  if (name == "longest_pause_us" && pause.measured) return pause.longest_s * 1e6;
  if (name == "ack_latency_p99_us") return worst_ack_latency_us(capture);
  if (name == "time_lost_ms") {
    return sum_over_streams(capture, [](const Stream& s) {
      const TimeSpent& time = s.time_spent;
      return 1e3 *
             (to_seconds(time.nak_recovery) + to_seconds(time.timeout) + to_seconds(time.rnr_wait));
    });
  }
  return std::nullopt;
}

}  // namespace rdmascope
