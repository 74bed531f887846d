// What becomes of a PSN gap or a repeated PSN.
#include <doctest/doctest.h>

#include "support/timeline.h"

namespace rdmascope::test {

using namespace std::chrono_literals;

TEST_CASE("a gap that the responder acknowledges was missed by the capture, not lost") {
  Timeline t;
  t.at(0us).a().write_only(100);
  t.at(2us).a().write_only(102);
  t.at(9us).b().ack(102);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.capture_missed_packets == 1);
  CHECK(rules_fired(report) == RuleIds{"capture-drops"});
}

TEST_CASE("a gap that nothing follows stays undetermined") {
  Timeline t;
  t.at(0us).a().write_only(100);
  t.at(1us).b().ack(100);
  t.at(2us).a().write_only(102);

  const CaptureReport report = analyze(t);
  CHECK(report.findings.empty());
  CHECK(is_inconclusive(report, "packet-loss"));
}

TEST_CASE("a NAK places the loss by whether the original passed the tap") {
  for (const bool passed : {false, true}) {
    Timeline t;
    t.at(0us).a().write_only(100);
    passed ? void(t.a().write_only(101)) : void(++t.a().envelope.ip_id);
    t.a().write_only(102);
    t.at(5us).b().nak(101);
    t.at(9us).a().write_only(101).write_only(102);
    t.at(14us).b().ack(102);

    const CaptureReport report = analyze(t);
    CHECK(report.totals.retransmitted_packets == 2);
    CHECK(rules_fired(report) == RuleIds{"packet-loss"});
    CHECK(finding_of(report, "packet-loss").evidence["side"] ==
          (passed ? "after-tap" : "before-tap"));
  }
}

TEST_CASE("selective repeat resends only what was lost") {
  Timeline t{Wire::infiniband};
  t.at(0us).a().write_only(1).write_only(3).write_only(5).write_only(6);
  t.at(4us).b().nak(2);
  t.at(8us).a().write_only(2).write_only(7);
  t.at(12us).b().nak(4);
  t.at(16us).a().write_only(4);
  t.at(20us).b().ack(7);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.retransmitted_packets == 2);
  CHECK(report.totals.capture_missed_packets == 0);
  CHECK(finding_of(report, "packet-loss").evidence["lost_before_tap"] == 2);
}

TEST_CASE("a late original with no NAK is reordering, and only a note") {
  Timeline t{Wire::infiniband};
  t.at(0us).a().write_only(1).write_only(4).write_only(2).write_only(3).write_only(5);
  t.at(5us).b().ack(5);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.reordered_packets == 2);
  CHECK(report.totals.retransmitted_packets == 0);
  CHECK(rules_fired(report) == RuleIds{"reordering"});
  CHECK(alarms(report).empty());
}

TEST_CASE("a PSN that was asked for once and comes twice was late, not lost") {
  Timeline t{Wire::roce_v2_ipv6};
  t.at(0us).a().write_only(1).write_only(3);
  t.at(1us).b().nak(2);
  t.at(2us).a().write_only(2);
  t.at(9us).a().write_only(2).write_only(3);
  t.at(10us).b().ack(3);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.reordered_packets == 1);
  CHECK(report.totals.retransmitted_packets == 2);
  CHECK(alarms(report) == RuleIds{"reordering"});
}

TEST_CASE("with one direction only, a replay through a gap is still loss") {
  Timeline t;
  t.a().numbers_packets = false;
  t.at(0us).a().write_only(1).write_only(3).write_only(4);
  t.at(20us).a().write_only(2).write_only(3).write_only(4).write_only(5);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.retransmitted_packets == 3);
  CHECK(report.totals.reordered_packets == 0);
  CHECK(rules_fired(report) == RuleIds{"capture-one-way", "packet-loss"});
  CHECK(is_inconclusive(report, "receiver-not-ready"));
}

TEST_CASE("responses stored before their requests are no fault") {
  Timeline t;
  t.at(0us).a().write_only(1);
  t.at(3us).b().ack(1).ack(3);
  t.at(2us).a().write_only(2).write_only(3);
  t.at(9us).b().read_responses(4, 7, 4, 7);
  t.at(8us).a().read(4, 3072).write_only(7);
  t.at(12us).b().ack(7);

  const CaptureReport report = analyze(t);
  CHECK(report.findings.empty());
  CHECK(report.streams[0].messages == 5);
}

TEST_CASE("a mirror's copies may trail their originals by many packets") {
  for (const auto& [wire, lag] :
       {std::pair{Wire::roce_v2, 20}, {Wire::roce_v2, 190}, {Wire::roce_v2_ipv6, 20}}) {
    Timeline t{wire};
    for (std::uint32_t psn = 0; psn < 200; ++psn) {
      t.at(psn * 1us).a().write_only(psn);
      t.at(psn * 1us + 500ns).b().ack(psn, psn + 1);
    }
    Trace doubled = t.trace;
    for (Record copy : t.trace) {
      copy.time += lag * microsecond + 100;
      doubled.push_back(copy);
    }
    std::stable_sort(doubled.begin(), doubled.end(),
                     [](auto& a, auto& b) { return a.time < b.time; });

    const CaptureReport report = analyze(doubled);
    CHECK(report.totals.duplicated_packets == 400);
    CHECK(report.totals.icrc_good == 400);
    CHECK(rules_fired(report) == RuleIds{"capture-duplicates"});
  }
}

TEST_CASE("a replay after repeated ACKs is no mirror's doing, even without IP IDs") {
  Timeline t{Wire::roce_v2_ipv6};
  for (std::uint32_t psn = 0; psn < 8; ++psn) t.at(psn * 1us).a().write_only(psn);
  for (int repeat = 0; repeat < 4; ++repeat) t.at(10us + repeat * 1us).b().ack(2);
  for (std::uint32_t psn = 3; psn < 8; ++psn) t.at(20us + psn * 1us).a().write_only(psn);
  t.at(40us).b().ack(7);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.retransmitted_packets == 5);
  CHECK(alarms(report) == RuleIds{"packet-loss"});
}

TEST_CASE("a sampled capture says so, and blames nothing") {
  Timeline t;
  for (std::uint32_t i = 0; i < 40; ++i) {
    t.at(i * 1ms).a().write_only(i * 4000);
    if (i % 8 == 7) t.at(i * 1ms + 300us).b().ack(i * 4000 + 900, i * 4000 + 901);
  }
  const CaptureReport report = analyze(t);
  CHECK(report.streams.size() == 1);
  CHECK(alarms(report).empty());
  CHECK(finding_of(report, "capture-drops").evidence["sampled"] == true);
}

TEST_CASE("a READ's span is no gap, even before the MTU is known") {
  Timeline t;
  t.at(0us).a().read(10, 4096).read(14, 2048).write_only(16);
  t.at(5us).b().read_responses(10, 14, 10, 14).read_responses(14, 16, 14, 16).ack(16);

  const CaptureReport report = analyze(t);
  CHECK(report.findings.empty());
  CHECK(report.streams[0].payload_bytes == 4096 + 2048 + 64);
  CHECK(report.streams[0].path_mtu == 1024);
}

TEST_CASE("the lost tail of a READ is asked for again after a timeout") {
  Timeline t;
  t.at(0us).a().read(10, 4096);
  t.at(5us).b().read_responses(10, 14, 10, 12);
  t.at(67ms).a().read(12, 2048);
  t.at(67005us).b().read_responses(12, 14, 12, 14);

  const CaptureReport report = analyze(t);
  CHECK(report.totals.retransmitted_packets == 3);
  CHECK(alarms(report) == RuleIds{"ack-timeout", "packet-loss"});
}

TEST_CASE("a gap on UC is loss unless the capture is known to drop") {
  Timeline t;
  for (const std::uint32_t psn : {1, 2, 4, 5})
    t.a().send({.opcode = op::uc | op::send_only, .psn = psn, .size = 8});
  CHECK(alarms(analyze(t)) == RuleIds{"packet-loss"});

  t.a().peer_qp = 0x23;
  t.a().write_only(500).write_only(502);
  t.b().ack(502);
  CHECK(alarms(analyze(t)).empty());
  CHECK(is_inconclusive(analyze(t), "packet-loss"));
}

TEST_CASE("DC and unknown opcodes are counted and kept out of the streams") {
  Timeline t;
  for (const std::uint32_t psn : {9, 3, 7})
    t.a().send({.opcode = op::rd | op::write_only, .psn = psn, .size = 8});
  t.a().send({.opcode = 0xc1, .psn = 1});

  const CaptureReport report = analyze(t);
  CHECK(report.totals.rd_or_dc_packets == 3);
  CHECK(report.totals.unknown_opcodes == 1);
  CHECK(report.streams.empty());
  CHECK(report.findings.empty());
}

}  // namespace rdmascope::test
