#include <doctest/doctest.h>
#include <fmt/format.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "support/connection_simulator.h"
#include "support/wrappers.h"

namespace rdmascope::test {
namespace {

int pick(int below, const char* name) {
  return *rc::gen::resize(100, rc::gen::inRange(0, below)).as(name);
}
bool maybe(const char* name) { return pick(2, name) == 1; }

ConnectionScenario any_scenario() {
  return {.seed = static_cast<std::uint32_t>(pick(1'000'000, "seed")),
          .wire = static_cast<Wire>(pick(4, "wire")),
          .connections = 1 + pick(4, "connections - 1"),
          .messages = 14,
          .window = 8 << pick(3, "window doublings"),
          .reads = maybe("reads"),
          .identical_starts = pick(4, "identical if 3") == 3,
          .ip_ids = maybe("IP IDs"),
          .one_way_delay = maybe("emulated") ? 2 * millisecond : 2 * microsecond};
}

/// What captures do to traffic, each by chance.
Trace as_captured(const Trace& sent, std::uint32_t seed) {
  std::mt19937 random{seed};
  const bool ethernet = sent[0].link_type == LinkType::ethernet;
  const auto wrapper = static_cast<Wrapper>(ethernet ? pick(wrapper_count, "wrapper") : 0);
  const unsigned drop_percent = std::array{0, 2, 30}[pick(3, "drops")];
  const unsigned copy_percent = std::array{0, 10, 100}[pick(3, "copies")];
  const bool snapped = maybe("snapped");
  const bool coarse = maybe("microseconds");
  const std::size_t from = maybe("late start") ? random() % (sent.size() / 2) : 0;
  const std::size_t to = sent.size() - (maybe("early end") ? random() % (sent.size() / 3) : 0);

  Trace seen;
  for (std::size_t i = from; i < to; ++i) {
    Record record = wrap(sent[i], wrapper);
    if (snapped) record.cut_to(record.bytes.size() - sent[i].bytes.size() + 110);
    if (coarse) record.time -= record.time % microsecond;
    for (unsigned copies = random() % 100 < copy_percent ? 2 : 1; copies != 0; --copies) {
      if (random() % 100 >= drop_percent) seen.push_back(record);
    }
  }
  return seen;
}

std::string everything_said(const CaptureReport& report) {
  std::string text;
  for (const TotalsKey& key : totals_keys)
    text += fmt::format("{}={} ", key.name, report.totals.*key.member);
  for (const Finding& finding : report.findings) {
    text += fmt::format("\n{} {} {} {}", finding.rule, finding.span.first.frame,
                        finding.span.last.frame, finding.time_lost);
  }
  for (const Stream& stream : report.streams) {
    text += fmt::format("\n{} {} {} {}", stream.packets, stream.payload_bytes,
                        stream.src_qp.value_or(0), stream.ack_latency.most);
  }
  return text;
}

}  // namespace

TEST_CASE("a healthy trace raises no warning, however it was captured") {
  CHECK(rc::check([] {
    const ConnectionScenario scenario = any_scenario();
    const CaptureReport report =
        analyze(as_captured(simulate_connections(scenario).trace, scenario.seed));
    RC_ASSERT(alarms(report) == RuleIds{});
    RC_ASSERT(report.totals.retransmitted_packets == 0U);
    RC_ASSERT(report.totals.malformed_packets + report.totals.icrc_bad == 0U);
  }));
}

TEST_CASE("a whole healthy trace gives the simulator's messages, bytes and pairs") {
  CHECK(rc::check([] {
    const ConnectionScenario scenario = any_scenario();
    const ConnectionLog log = simulate_connections(scenario);
    const CaptureReport report = analyze(log.trace);
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    for (const Stream& stream : report.streams) {
      messages += stream.messages;
      bytes += stream.payload_bytes;
      RC_ASSERT(stream.src_qp.value_or(stream.dst_qp + 0x1000) == stream.dst_qp + 0x1000);
      RC_ASSERT(stream.src_qp || (scenario.identical_starts && stream.ambiguous));
    }
    RC_ASSERT(messages == log.messages);
    // A READ's bytes are in its responses, and those of an ambiguous stream belong to no one.
    if (scenario.reads && std::ranges::any_of(report.streams, &Stream::ambiguous)) {
      RC_ASSERT(bytes >= log.payload_bytes - log.read_bytes);
      RC_ASSERT(bytes <= log.payload_bytes);
    } else {
      RC_ASSERT(bytes == log.payload_bytes);
    }
    RC_ASSERT(report.totals.capture_missed_packets + report.totals.reordered_packets +
                  report.totals.duplicated_packets ==
              0U);
  }));
}

TEST_CASE("under loss, counts equal the simulator's log") {
  CHECK(rc::check([] {
    ConnectionScenario scenario = any_scenario();
    scenario.loss_after_tap = 0.02 * pick(4, "request loss");
    scenario.response_loss = 0.02 * pick(3, "response loss");
    const ConnectionLog log = simulate_connections(scenario);
    const CaptureReport report = analyze(log.trace);
    RC_ASSERT(report.totals.retransmitted_packets == log.resends);
    RC_ASSERT(report.totals.sequence_naks == log.sequence_naks);
    RC_ASSERT(report.totals.capture_missed_packets + report.totals.reordered_packets +
                  report.totals.duplicated_packets ==
              0U);
    RC_ASSERT(alarms(report).empty() == (log.resends == 0));
  }));
}

TEST_CASE("loss before the tap is placed there, and its resends are counted") {
  CHECK(rc::check([] {
    ConnectionScenario scenario = any_scenario();
    scenario.identical_starts = false;
    scenario.loss_before_tap = 0.015;
    const ConnectionLog log = simulate_connections(scenario);
    const CaptureReport report = analyze(log.trace);
    RC_ASSERT(report.totals.sequence_naks == log.sequence_naks);
    RC_ASSERT(report.totals.capture_missed_packets + report.totals.reordered_packets == 0U);
    // The resend of a lost last packet looks like its first sending.
    RC_ASSERT(report.totals.retransmitted_packets <= log.resends);
    RC_ASSERT(report.totals.retransmitted_packets + log.losses >= log.resends);
    if (log.sequence_naks != 0 && log.timeouts == 0) {
      RC_ASSERT(finding_of(report, "packet-loss").evidence["side"].get<std::string>() ==
                "before-tap");
    }
  }));
}

TEST_CASE("reordering changes no count and no message's size") {
  for (std::uint32_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    const ConnectionLog log = simulate_connections({.seed = seed,
                                                    .connections = 1,
                                                    .messages = 40,
                                                    .reads = false,
                                                    .ip_ids = seed % 2 == 0,
                                                    .skew = microsecond << seed % 4});
    const CaptureReport report = analyze(log.trace);
    REQUIRE(report.streams.size() == 1);
    CHECK(report.totals.reordered_packets > 0);
    CHECK(report.totals.retransmitted_packets + report.totals.capture_missed_packets == 0);
    CHECK(report.streams[0].messages == log.messages);
    CHECK(report.streams[0].payload_bytes == log.payload_bytes);
    CHECK(report.streams[0].largest_message == log.largest_message);
  }
}

TEST_CASE("shifting every PSN, through the wrap too, changes nothing") {
  CHECK(rc::check([] {
    ConnectionScenario scenario = any_scenario();
    scenario.identical_starts = true;
    scenario.loss_before_tap = scenario.loss_after_tap = scenario.response_loss =
        0.01 * pick(3, "loss");
    const std::string unshifted = everything_said(analyze(simulate_connections(scenario).trace));
    scenario.psn_shift = (1 << 24) - pick(60, "before the wrap");
    RC_ASSERT(everything_said(analyze(simulate_connections(scenario).trace)) == unshifted);
  }));
}

TEST_CASE("hundreds of QPs that all start at PSN 0 on one port keep right totals") {
  const ConnectionLog log = simulate_connections(
      {.connections = 200, .messages = 6, .identical_starts = true, .loss_after_tap = 0.004});
  const CaptureReport report = analyze(log.trace);
  REQUIRE(log.sequence_naks > 5);
  CHECK(report.streams.size() == 200);
  CHECK(report.totals.sequence_naks == log.sequence_naks);
  CHECK(report.totals.retransmitted_packets == log.resends);
  CHECK(report.totals.capture_missed_packets == 0);
  std::size_t paired = 0;
  for (const Stream& stream : report.streams) {
    CHECK((stream.src_qp ? stream.src_qp == stream.dst_qp + 0x1000 : stream.ambiguous));
    paired += stream.src_qp ? 1 : 0;
  }
  CHECK(paired >= 100);
}

}  // namespace rdmascope::test
