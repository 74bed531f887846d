#include <doctest/doctest.h>

#include <algorithm>

#include "support/iwarp_builder.h"

namespace rdmascope::test {
namespace {

/// One acknowledged Write, so that both directions are in view.
IwarpTalk under_way(bool numbers_packets = true) {
  IwarpTalk talk;
  talk.numbers_packets = numbers_packets;
  talk.handshake();
  talk.send(0, ddp_write(0));
  talk.ack(1);
  return talk;
}

/// Three later Writes, each of which draws a duplicate ACK.
void overtake(IwarpTalk& talk, const IwarpTalk::Sent& missing) {
  for (int count = 0; count < 3; ++count) {
    talk.record(talk.prepare_fpdu(0, ddp_write(0)));
    talk.ack_before(missing);
  }
}

TEST_CASE("a fast retransmit is TCP loss, on the side of the tap that the capture shows") {
  for (const bool numbered : {true, false}) {
    for (const bool passed_tap : {true, false}) {
      IwarpTalk talk = under_way(numbered);
      const auto lost = talk.prepare_fpdu(0, ddp_write(0));
      if (passed_tap) talk.record(lost);
      overtake(talk, lost);
      talk.resend(lost);
      talk.ack(1);
      const CaptureReport report = analyze(talk.trace);
      REQUIRE(rules_fired(report) == RuleIds{"iwarp-tcp-stall"});
      CHECK(report.findings[0].evidence["lost_before_tap"] == (passed_tap ? 0 : 1));
      CHECK(report.findings[0].time_lost == (passed_tap ? 70 : 60) * microsecond);
      CHECK(report.totals.iwarp_fpdus == 5);
      CHECK(report.streams[0].retransmitted_packets == 1);
    }
  }
}

TEST_CASE("timeouts add up, and the stream's time shows them") {
  IwarpTalk talk = under_way();
  const auto lost = talk.prepare_fpdu(0, ddp_write(0));
  talk.record(lost);
  for (const Nanos timeout : {200 * millisecond, 400 * millisecond}) {
    talk.wait(timeout - 10 * microsecond);
    talk.resend(lost);
  }
  CHECK(finding_of(analyze(talk.trace), "iwarp-tcp-stall").evidence["recovered"] == false);
  talk.ack(1);
  const CaptureReport report = analyze(talk.trace);
  const Finding& finding = finding_of(report, "iwarp-tcp-stall");
  CHECK(finding.time_lost == 600 * millisecond);
  CHECK(finding.evidence["timeouts"] == 2);
  CHECK(finding.evidence["recovered"] == true);
  const Stream& stream = report.streams[0];
  CHECK(stream.time_spent.timeout == 600 * millisecond);
  CHECK(stream.time_spent.lost() + stream.time_spent.sending + stream.time_spent.idle ==
        stream.span.duration());
}

TEST_CASE("a resend that the receiver reports getting twice is no loss") {
  IwarpTalk talk = under_way();
  const auto delayed = talk.prepare_fpdu(0, ddp_write(0));
  talk.record(delayed);
  overtake(talk, delayed);
  talk.resend(delayed);
  talk.ack(1);
  Buffer dsack = from_hex("0101050a");
  put(dsack, delayed.sequence, 4);
  put(dsack, delayed.sequence + delayed.bytes.size(), 4);
  talk.control(1, 0x10, 0xffff, dsack);
  CHECK(alarms(analyze(talk.trace)).empty());
}

TEST_CASE("a late original is reordering") {
  for (const bool numbered : {true, false}) {
    IwarpTalk talk = under_way(numbered);
    const auto late = talk.prepare_fpdu(0, ddp_write(0));
    talk.record(talk.prepare_fpdu(0, ddp_write(0)));
    talk.ack_before(late);
    talk.record(late);
    talk.ack(1);
    const CaptureReport report = analyze(talk.trace);
    CHECK(rules_fired(report) == RuleIds{"reordering"});
    CHECK(alarms(report).empty());
  }
}

TEST_CASE("faults of the capture are notes on the capture") {
  for (const bool numbered : {true, false}) {
    IwarpTalk talk = under_way(numbered);
    for (std::uint32_t msn = 1; msn <= 10; ++msn) {
      talk.send(0, ddp_send(msn));
      talk.ack(1);
    }
    Trace doubled;
    for (const Record& record : talk.trace) doubled.insert(doubled.end(), 2, record);
    CHECK(rules_fired(analyze(doubled)) == RuleIds{"capture-duplicates"});
    CHECK(analyze(doubled).totals.iwarp_fpdus == 11);

    Trace holed = talk.trace;
    holed.erase(holed.begin() + 8);
    CHECK(rules_fired(analyze(holed)) == RuleIds{"capture-drops"});
    CHECK(analyze(holed).totals.iwarp_fpdus == 10);

    Trace one_way = talk.trace;
    std::erase_if(one_way, [](const Record& record) { return record.bytes[11] == 2; });
    CHECK(rules_fired(analyze(one_way)) == RuleIds{"capture-one-way"});
    CHECK(analyze(one_way).totals.iwarp_fpdus == 11);
  }
}

TEST_CASE("a zero window is a stall for as long as it lasts, and its probes are no resends") {
  IwarpTalk talk = under_way();
  talk.ack(1, 0);
  SUBCASE("briefly") {
    talk.ack(1);
    CHECK(finding_of(analyze(talk.trace), "iwarp-tcp-stall").severity == Severity::note);
  }
  SUBCASE("for long") {
    const Buffer fpdu = talk.writers[0].frame(ddp_write(0));
    for (int probe = 0; probe < 2; ++probe) {
      talk.wait(200 * millisecond - 20 * microsecond);
      talk.resend({0, talk.next[0], {fpdu[0]}, 0});
      talk.control(1, 0x10, 0);
    }
    talk.ack(1);
    talk.send_bytes(0, fpdu);
    talk.ack(1);
    const CaptureReport report = analyze(talk.trace);
    REQUIRE(report.findings.size() == 1);
    CHECK(report.findings[0].severity == Severity::warning);
    CHECK(report.findings[0].evidence["cause"] == "zero-window");
    CHECK(report.findings[0].time_lost == 400'010 * microsecond);
    CHECK(report.totals.iwarp_fpdus == 2);
  }
}

TEST_CASE("a keep-alive and a reset's empty window are nothing") {
  IwarpTalk talk = under_way();
  talk.wait(60 * second);
  talk.resend({0, talk.next[0] - 1, {0}, 0});
  talk.control(1, 0x14, 0);
  CHECK(analyze(talk.trace).findings.empty());
}

}  // namespace
}  // namespace rdmascope::test
