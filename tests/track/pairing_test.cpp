#include <doctest/doctest.h>

#include "support/timeline.h"

namespace rdmascope::test {

using namespace std::chrono_literals;

namespace {

void handshake(Timeline& t, std::uint32_t id, std::uint32_t client_psn) {
  Buffer request;
  put(request, std::uint64_t{id} << 32, 8);
  put(request, 0x0106'1c06, 8);
  request.resize(32);
  put(request, 0x11 << 8, 4);
  request.resize(50);
  put(request, 0x30, 1);
  Buffer reply;
  put(reply, std::uint64_t{id + 1} << 32 | id, 8);
  put(reply, 0x22 << 8, 8);
  put(reply, std::uint64_t{client_psn} << 8, 8);
  t.a().cm(0x10, request);
  t.b().cm(0x13, reply);
}

}  // namespace

TEST_CASE("a handshake pairs exactly, and shows that the first packets were missed") {
  Timeline t;
  handshake(t, 5, 700);
  t.at(1ms).a().write_only(702);
  t.b().ack(702);

  const CaptureReport report = analyze(t);
  REQUIRE(report.streams.size() == 1);
  CHECK(report.streams[0].pairing == Pairing::cm);
  CHECK(report.streams[0].src_qp == 0x11);
  CHECK(report.streams[0].path_mtu == 1024);
  CHECK(report.totals.capture_missed_packets == 2);
  CHECK(report.details["connections"][0]["port"] == 7174);
}

TEST_CASE("a QP number reused from the same PSN is a new stream, not a resend") {
  for (const bool with_cm : {false, true}) {
    Timeline t;
    for (std::uint32_t run = 0; run < 2; ++run) {
      t.at(run * 2s);
      if (with_cm) handshake(t, 10 + 2 * run, 0);
      for (std::uint32_t psn = 0; psn < 5; ++psn) {
        t.at(run * 2s + 1ms + psn * 10us).a().write_only(psn);
        t.b().ack(psn, psn + 1);
      }
    }
    const CaptureReport report = analyze(t);
    CHECK(report.findings.empty());
    REQUIRE(report.streams.size() == 2);
    CHECK(report.streams[1].packets == 10);
    CHECK(report.streams[1].src_qp == 0x11);
  }
}

TEST_CASE("the directions may differ in interface and in RoCE version") {
  Timeline t;
  t.b().envelope.wire = Wire::roce_v1;
  t.at(0us).a().send({.opcode = op::xrc | op::send_only, .psn = 8, .size = 16});
  t.at(4us).b().send({.opcode = op::xrc | op::ack, .psn = 8});
  t.trace.back().interface = 1;

  const CaptureReport report = analyze(t);
  REQUIRE(report.streams.size() == 1);
  CHECK(report.streams[0].transport == Transport::xrc);
  CHECK(report.streams[0].src_qp == 0x11);
  CHECK(report.streams[0].ack_latency.most == 4 * microsecond);
}

TEST_CASE("a stream that moves to a bond's other link stays one stream") {
  Timeline t;
  for (std::uint32_t psn = 0; psn < 6; ++psn) {
    t.at(psn * 10us).a().write_only(psn);
    t.b().ack(psn, psn + 1);
  }
  for (Record& record : std::span{t.trace}.subspan(6)) record.interface = 1;
  const CaptureReport report = analyze(t);
  REQUIRE(report.streams.size() == 1);
  CHECK(report.streams[0].packets == 12);
}

TEST_CASE("the same addresses on two VLANs, or at two taps, are two streams") {
  for (const bool by_vlan : {false, true}) {
    Timeline t;
    for (std::uint16_t side = 0; side < 2; ++side) {
      if (by_vlan) t.a().envelope.vlan = t.b().envelope.vlan = 10 + side;
      t.a().write_only(1).write_only(2);
      t.b().ack(2);
    }
    for (Record& record : std::span{t.trace}.subspan(3)) record.interface = by_vlan ? 0 : 1;
    const CaptureReport report = analyze(t);
    CHECK(report.findings.empty());
    REQUIRE(report.streams.size() == 2);
    CHECK(report.streams[1].response_packets == 1);
  }
}

TEST_CASE("QPs in lock step are left unpaired, and the report says why") {
  Timeline t;
  for (std::uint32_t psn = 0; psn < 40; ++psn) {
    t.at(psn * 10us);
    for (t.a().peer_qp = 0x20; t.a().peer_qp < 0x28; ++t.a().peer_qp) {
      if (psn != 7 || t.a().peer_qp != 0x23) t.a().write_only(psn);
    }
    for (t.b().peer_qp = 0x40; t.b().peer_qp < 0x48; ++t.b().peer_qp) t.b().ack(psn, psn + 1);
  }
  const CaptureReport report = analyze(t);
  REQUIRE(report.streams.size() == 8);
  for (const Stream& stream : report.streams) CHECK((stream.ambiguous && !stream.src_qp));
  CHECK(report.totals.capture_missed_packets == 1);
  CHECK(rules_fired(report) == RuleIds{"capture-drops", "low-path-entropy"});
  CHECK(report.overview.at(1).find("ambiguous") != std::string::npos);
}

TEST_CASE("a sibling QP's responses, paired by mistake, turn no READ into a resend") {
  Timeline t;
  for (std::uint32_t round = 0; round < 40; ++round) {
    t.at(round * 1ms).a().read(round * 2, 2048);
    t.at(round * 1ms + 9us).b().read_responses(round * 6, round * 6 + 6, round * 6, round * 6 + 6);
  }
  const CaptureReport report = analyze(t);
  CHECK(report.totals.retransmitted_packets == 0);
  CHECK(alarms(report).empty());
}

TEST_CASE("a stream's time and latency are as the timeline has them") {
  Timeline t;
  t.at(0us).a().write(0, 4);
  t.at(10us).b().ack(3, 1);
  t.at(110us).a().write_only(4);
  t.at(130us).b().ack(4, 2);

  const Stream stream = analyze(t).streams[0];
  CHECK(stream.messages == 2);
  CHECK(stream.largest_message == 4096);
  CHECK(stream.most_bytes_in_flight == 4096);
  CHECK(stream.time_spent.idle == 100 * microsecond);
  CHECK(stream.time_spent.sending == 30 * microsecond);
  CHECK(stream.mean_completion == 15 * microsecond);
  CHECK(stream.ack_latency.most == 20 * microsecond);
}

TEST_CASE("latency percentiles hold however many samples there are") {
  LatencyHistogram histogram;
  for (int i = 0; i < 1'000'000; ++i) histogram.add(1000 + i * 7919LL % 100'000);
  CHECK(histogram.summary().median == doctest::Approx(51'000).epsilon(0.1));
  CHECK(histogram.summary().p99 == doctest::Approx(100'000).epsilon(0.1));
}

}  // namespace rdmascope::test
