// Every threshold can change a verdict. Where a tracker could have dropped what lies below the
// default, a case also lowers the threshold.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "rules/ci/gates.h"
#include "rules/rule.h"
#include "support/connection_simulator.h"
#include "support/fabric/faults.h"
#include "support/fabric/link_frames.h"
#include "support/iwarp_builder.h"
#include "support/paths.h"
#include "support/ring_job.h"
#include "support/storage_load.h"
#include "support/timeline.h"
#include "support/wrappers.h"
#include "track/subnet/small_subnet.h"

namespace rdmascope::test {
namespace {

using namespace std::chrono_literals;

using Analysis = std::function<CaptureReport(const Policy&)>;

Analysis on(Trace trace) {
  return [trace = std::move(trace)](const Policy& policy) { return analyze(trace, policy); };
}

/// The QPs send a packet each, which is answered after some retries, or never.
Trace retrying(std::uint32_t qps, int retries, bool resumes = true) {
  Timeline t;
  const auto on_each_qp = [&](std::chrono::nanoseconds time, std::uint32_t psn, bool answer) {
    t.at(time);
    for (std::uint32_t qp = 0; qp < qps; ++qp) {
      t.a().peer_qp = 0x20 + qp;
      t.b().peer_qp = 0x40 + qp;
      answer ? t.b().ack(qp * 50'000 + psn) : t.a().write_only(qp * 50'000 + psn);
    }
  };
  on_each_qp(0us, 0, false);
  on_each_qp(5us, 0, true);
  for (int retry = 0; retry <= retries; ++retry) on_each_qp(10us + retry * 67ms, 1, false);
  if (resumes) on_each_qp(15us + retries * 67ms, 1, true);
  return t.trace;
}

/// The same, never answered, in a capture that goes on for `wait`.
Trace left_waiting(std::uint32_t qps, int retries, std::chrono::nanoseconds wait) {
  Trace trace = retrying(qps, retries, false);
  trace.push_back(
      {trace.back().time + wait.count(), build_tcp_frame({.src = 7, .dst = 8}, 1, 1, {})});
  return trace;
}

/// A handshake whose reply takes `delay`; or else a reject, and `delay` later a prompt handshake.
Trace accepted_after(std::chrono::nanoseconds delay, bool rejected_first) {
  Timeline t;
  const auto ids = [](std::uint32_t own, std::uint32_t peers) {
    Buffer body(232);
    poke(body, 0, own, 4);
    poke(body, 4, peers, 4);
    return body;
  };
  if (rejected_first) {
    t.a().cm(0x10, ids(1, 0));
    t.b().cm(0x12, ids(2, 1));
    t.at(delay);
  }
  t.a().cm(0x10, ids(3, 0));
  t.at(delay + 10us).b().cm(0x13, ids(4, 3));
  t.a().cm(0x14, ids(3, 4));
  return t.trace;
}

/// In each round of `packets`, the last `resent` are refused and sent again.
Trace rewinding(std::uint32_t rounds, std::uint32_t packets, std::uint32_t resent) {
  Timeline t;
  auto now = 0us;
  for (std::uint32_t end = packets; end <= rounds * packets; end += packets) {
    for (std::uint32_t psn = end - packets; psn < end; ++psn) t.at(++now).a().write_only(psn);
    t.at(now += 3us).b().nak(end - resent);
    for (std::uint32_t psn = end - resent; psn < end; ++psn) t.at(now += 2us).a().write_only(psn);
    t.at(now += 3us).b().ack(end - 1);
  }
  return t.trace;
}

Trace refused_once() {
  Timeline t;
  t.at(0us).a().send({.opcode = op::send_only, .psn = 7, .size = 32});
  t.at(3us).b().nak(7, 0x2c);
  t.at(700us).a().send({.opcode = op::send_only, .psn = 7, .size = 32});
  t.at(703us).b().ack(7);
  return t.trace;
}

Trace on_one_port(int qps, int messages) {
  return simulate_connections(
             {.connections = qps, .messages = messages, .reads = false, .identical_starts = true})
      .trace;
}

/// A packet of 1 KiB every 20 µs, all marked, at a pace that never changes.
Trace marked_throughout(std::uint32_t packets, bool notified) {
  Timeline t;
  t.a().envelope.ecn = 3;
  for (std::uint32_t psn = 0; psn < packets; ++psn) {
    t.at(psn * 20us).a().write_only(psn, 1024);
    t.at(psn * 20us + 3us).b().ack(psn, psn + 1);
    if (notified && psn % 2 == 0) t.b().send({.opcode = op::cnp});
  }
  return t.trace;
}

/// Host 2 pauses host 1 for `length` at a time, and `late` packets come in each pause, 60 µs apart.
Trace pausing(int pauses, std::chrono::microseconds length, int late = 0) {
  Timeline t;
  std::uint32_t psn = 0;
  const auto send = [&](std::chrono::microseconds time) {
    t.at(time).a().write_only(psn, 1024);
    t.b().ack(psn, psn + 1);
    ++psn;
  };
  const auto pause = [&](std::chrono::nanoseconds time, std::uint16_t quanta) {
    t.trace.push_back({second + time.count(), build_pfc_frame(host_mac(2), 3, quanta)});
  };
  for (auto start = 1ms; pauses > 0;
       --pauses, start += 1ms + std::chrono::ceil<decltype(1ms)>(length)) {
    for (int i = 10; i > 0; --i) send(start - i * 10us);
    for (auto held = 0us; held < length; held += 1500us) pause(start + held, 0xffff);
    for (int i = 1; i <= late; ++i) send(start + i * 60us);
    pause(start + length, 0);
    send(start + length + 10us);
  }
  std::ranges::stable_sort(t.trace, {}, &Record::time);
  return t.trace;
}

struct UplinkFlow {
  std::uint16_t src;
  std::uint16_t dst;
  std::uint32_t slots;
};

/// Each flow sends five packets in each of its slots of 100 µs, from one switch to another. That
/// one either pauses half of each of the first 20 slots, or else finds some packets marked.
Trace on_one_uplink(const std::vector<UplinkFlow>& flows, bool paused) {
  constexpr Mac near = host_mac(200);
  constexpr Mac far = host_mac(201);
  Timeline t;
  const auto last_goes = [&](Mac from, Mac to) {
    poke(t.trace.back().bytes, 0, to, 6);
    poke(t.trace.back().bytes, 6, from, 6);
  };
  for (const UplinkFlow& flow : flows) {
    t.a().envelope.src = t.b().envelope.dst = flow.src;
    t.a().envelope.dst = t.b().envelope.src = flow.dst;
    for (std::uint32_t psn = 0; psn < 5 * flow.slots; ++psn) {
      t.a().envelope.ecn = !paused && psn % 4 == 1 ? 3 : 2;
      t.at(psn / 5 * 100us + psn % 5 * 8us + flow.src * 1us).a().write_only(psn, 1024);
      last_goes(near, far);
      t.b().ack(psn, psn + 1);
      last_goes(far, near);
    }
  }
  for (int slot = 0; paused && slot < 20; ++slot)
    t.trace.push_back({second + (100 * slot + 50) * microsecond, build_pfc_frame(far, 3, 900)});
  std::ranges::stable_sort(t.trace, {}, &Record::time);
  return t.trace;
}

Trace deadlocked() { return merged_taps(simulate(small_scenario_of(Fault::deadlock, 15))); }

Trace beside_tcp() {
  return simulate(small_scenario_of(Fault::tcp_in_the_same_queue, 9)).taps[receiver_tap].trace;
}

Trace window_closed_for(Nanos duration) {
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_write(0));
  talk.ack(1, 0);
  talk.wait(duration);
  talk.ack(1);
  return talk.trace;
}

Trace levels_on_one_lane(std::uint32_t packets_each) {
  SmallSubnet subnet;
  for (std::uint32_t psn = 1; psn <= packets_each; ++psn) {
    subnet.write(subnet.near, subnet.far, psn, true, 0, 0);
    subnet.write(subnet.near, subnet.far, 5000 + psn, true, 3, 0);
  }
  return subnet.trace;
}

Trace symbol_errors_steady_for(Nanos duration) {
  SmallSubnet subnet;
  for (const int reading : {1, 2}) {
    Buffer mad = build_mad(0x04, 0x81, 0x12, 0, reading);
    mad[65] = 7;
    poke(mad, 68, 50, 2);
    subnet.send(2, 1, mad);
    subnet.wait(duration);
  }
  return subnet.trace;
}

/// A ring with a late rank. If it `stops`, its last frames are missing from a capture that goes on.
Trace ring_of_four(bool stops) {
  Trace trace;
  RingJob{.collectives = 12, .steps = 6, .mtu = 256}.run(
      [&](Nanos time, const Envelope&, const Buffer& frame) {
        trace.push_back({time, frame});
      });
  if (!stops) return trace;
  // It ends on an ACK, as unacknowledged data would be a dead link.
  constexpr std::size_t opcode_at = 42;
  const Nanos end =
      std::find_if(trace.begin() + std::ssize(trace) * 19 / 20, trace.end(),
                   [](const Record& record) { return record.bytes[opcode_at] == op::ack; })
          ->time;
  std::erase_if(trace, [&](const Record& record) { return record.time > end; });
  trace.push_back({end + second, build_tcp_frame({.src = 7, .dst = 8}, 1, 1, {})});
  return trace;
}

/// One frame in five is encrypted by MACsec.
Trace partly_encrypted() {
  Trace trace = retrying(1, 0);
  trace.push_back({trace.back().time, from_hex("020000000002 020000000001 88e5") + Buffer(80)});
  return trace;
}

CaptureReport four_trims(const Policy& policy) {
  return analyze_file(testdata("constructed/trimmed.pcap.gz"), policy);
}

/// The same loss as in the baseline, but waiting for the timer takes 67 ms for each retry.
Analysis against_baseline(int retries_before, int retries_now) {
  return [=](const Policy& policy) {
    CaptureReport now = analyze(retrying(1, retries_now), policy);
    const Report baseline{{analyze(retrying(1, retries_before), policy)}};
    apply_gates(policy, &baseline, now);
    return now;
  };
}

/// The baseline's incident, between two other hosts.
CaptureReport moved_since_baseline(const Policy& policy) {
  CaptureReport now = analyze(retrying(1, 3), policy);
  Report baseline{{analyze(retrying(1, 3), policy)}};
  for (Finding& finding : baseline.captures[0].findings)
    finding.hosts = {Address::ipv4(0x0b000001), Address::ipv4(0x0b000002)};
  apply_gates(policy, &baseline, now);
  return now;
}

enum class Effect { raises, eases };

struct ThresholdCase {
  std::string rule;
  std::string threshold;
  double value;
  /// What the value does to the rule's gravest finding, compared with the default.
  Effect effect;
  Analysis analysis;
};

std::vector<ThresholdCase> threshold_cases() {
  using enum Effect;
  const Analysis steady_under_cnps = on(marked_throughout(200, true));
  const auto last_held = [](std::uint64_t commands, Nanos hold, bool flushes = false) {
    return on(
        StorageLoad{.commands = commands, .bytes = 16, .last_hold = hold, .last_flushes = flushes}
            .trace());
  };
  const Analysis outlier = last_held(30, 20 * millisecond);
  const Analysis deadlock = on(deadlocked());
  const Analysis shared_queue = on(beside_tcp());
  return {
      {"ack-timeout", "min_events", 2, eases, on(retrying(1, 1))},
      {"cnp-ignored", "min_cnps", 200, eases, steady_under_cnps},
      {"cnp-ignored", "min_rate_mbps", 1000, eases, steady_under_cnps},
      {"cnp-ignored", "min_slowdown_percent", 0, eases, steady_under_cnps},
      {"cnp-ignored", "queue_drain_ms", 10, eases, steady_under_cnps},
      {"cnp-ignored", "queue_drain_ms", 1, raises, on(marked_throughout(90, true))},
      {"congestion-hotspot", "min_senders", 2, raises,
       on(on_one_uplink({{1, 24, 10}, {2, 24, 10}}, false))},
      {"congestion-hotspot", "min_flow_kilobytes", 40, raises,
       on(on_one_uplink({{1, 24, 10}, {2, 25, 10}}, false))},
      {"congestion-victim", "min_paused_percent", 60, eases,
       on(on_one_uplink({{1, 25, 40}, {2, 24, 20}, {3, 24, 20}, {4, 24, 20}}, true))},
      {"iwarp-tcp-stall", "zero_window_ms", 0.1, raises, on(window_closed_for(500 * microsecond))},
      {"job-hang", "min_silence_ms", 2000, eases, on(ring_of_four(true))},
      {"job-hang", "min_earlier_waits", 1e6, eases, on(ring_of_four(true))},
      {"job-straggler", "min_cost_percent", 90, eases, on(ring_of_four(false))},
      {"packet-trimming", "min_packets", 5, eases, four_trims},
      {"switch-drops", "min_packets", 2, eases, on({sflow_drop_notice()})},
      {"undecoded-traffic", "min_percent", 50, eases, on(partly_encrypted())},
      {"storage-error", "min_commands", 2, eases, on(StorageLoad{.last_status = 6}.trace())},
      {"storage-slow", "min_latency_s", 0.02, raises, last_held(2, 20 * millisecond)},
      {"storage-slow", "outlier_ratio", 2000, eases, outlier},
      {"storage-slow", "min_outlier_s", 0.03, eases, outlier},
      {"storage-slow", "min_commands", 31, eases, outlier},
      {"storage-slow", "min_lengthy_s", 0.2, raises, last_held(2, 300 * millisecond, true)},
      {"storage-stall", "min_wait_s", 1, raises, last_held(2, second)},
      {"storage-stall", "min_lengthy_wait_s", 3, raises, last_held(2, 3 * second, true)},
      {"low-path-entropy", "min_packets", 4, raises, on(on_one_port(4, 4))},
      {"low-path-entropy", "min_streams", 2, raises, on(on_one_port(2, 20))},
      {"missing-cnp", "min_marks", 100, eases, on(marked_throughout(60, false))},
      {"missing-cnp", "min_span_ms", 0.2, raises, on(marked_throughout(20, false))},
      {"no-response", "min_retries", 4, eases, on(retrying(1, 3, false))},
      {"no-response", "min_streams", 4, eases, on(left_waiting(3, 1, 1ms))},
      {"unanswered-requests", "min_round_trips", 1000, eases, on(left_waiting(3, 0, 1ms))},
      {"unanswered-requests", "min_wait_us", 100, raises, on(left_waiting(3, 0, 200us))},
      {"slow-setup", "max_setup_s", 0.1, raises, on(accepted_after(300ms, false))},
      {"connection-failed", "max_fallback_s", 0.1, raises, on(accepted_after(300ms, true))},
      {"outage", "min_retries", 4, eases, on(retrying(1, 3))},
      {"outage", "min_streams", 4, eases, on(retrying(3, 1))},
      {"packet-loss", "min_events", 2, eases, on(rewinding(1, 4, 2))},
      {"pause-ignored", "headroom_us", 2000, eases, on(pausing(1, 1400us, 20))},
      {"pause-ignored", "min_packets", 4, raises, on(pausing(1, 400us, 6))},
      {"pause-without-ecn", "min_pauses", 3, raises, on(pausing(4, 200us))},
      {"pfc-deadlock", "min_paused_ms", 1000, eases, deadlock},
      {"pfc-storm", "min_paused_ms", 5, raises, on(pausing(1, 9ms))},
      {"receiver-not-ready", "min_events", 2, eases, on(refused_once())},
      {"regression", "any_hosts", 1, eases, moved_since_baseline},
      {"regression", "growth_factor", 5, eases, against_baseline(3, 7)},
      {"regression", "least_time_lost_ms", 1000, eases, against_baseline(3, 7)},
      {"retransmission-storm", "min_packets", 10, raises, on(rewinding(6, 4, 2))},
      {"retransmission-storm", "min_percent", 2, raises, on(rewinding(8, 80, 4))},
      {"retransmission-storm", "min_percent", 60, eases, on(rewinding(8, 8, 4))},
      {"retransmission-storm", "min_rewinds", 2, raises, on(rewinding(3, 12, 8))},
      {"shared-priority", "min_kilobytes", 1e6, eases, shared_queue},
      {"shared-priority", "min_share_percent", 100, eases, shared_queue},
      {"shared-vl", "min_packets", 3, raises, on(levels_on_one_lane(4))},
      {"shared-vl", "min_share_percent", 60, eases, on(levels_on_one_lane(12))},
      {"port-errors", "steady_s", 2, eases, on(symbol_errors_steady_for(5 * second))},
  };
}

Severity gravest(const ThresholdCase& each, const std::string& settings) {
  const CaptureReport report =
      each.analysis(parse_policy("[fabric]\nlink_speed = '10G'\n" + settings));
  Severity severity = Severity::off;
  for (const Finding& finding : report.findings) {
    if (finding.rule == each.rule) severity = std::max(severity, finding.severity);
  }
  return severity;
}

void check_effect(const ThresholdCase& each) {
  const std::string setting =
      fmt::format("[rules.{}]\n{} = {}\n", each.rule, each.threshold, each.value);
  CAPTURE(setting);
  const Severity by_default = gravest(each, "");
  const Severity as_set = gravest(each, setting);
  CAPTURE(by_default);
  CAPTURE(as_set);
  CHECK((each.effect == Effect::raises ? as_set > by_default : as_set < by_default));
}

}  // namespace

TEST_CASE("every threshold of every rule can change a verdict") {
  const std::vector<ThresholdCase> cases = threshold_cases();
  for (const Rule* rule : all_rules()) {
    for (const Threshold& threshold : rule->thresholds) {
      const bool has_case = std::ranges::any_of(cases, [&](const ThresholdCase& each) {
        return each.rule == rule->id && each.threshold == threshold.name;
      });
      CHECK_MESSAGE(has_case, fmt::format("{}.{} needs a case", rule->id, threshold.name));
    }
  }
  for (const ThresholdCase& each : cases) check_effect(each);
}

TEST_CASE("a policy can make a single retry count") {
  check_effect({"outage", "min_streams", 2, Effect::raises, on(retrying(2, 1))});
  check_effect({"outage", "min_retries", 0, Effect::raises, on(retrying(1, 1))});
  check_effect({"no-response", "min_retries", 1, Effect::raises, on(retrying(1, 1, false))});
}

}  // namespace rdmascope::test
