// Failures that the recordings in testdata/ do not hold.
#include <doctest/doctest.h>

#include "support/connection_simulator.h"
#include "support/timeline.h"

namespace rdmascope::test {

using namespace std::chrono_literals;

namespace {

void retry_in_vain(Timeline& t, std::uint32_t psn, int retries,
                   std::chrono::nanoseconds from = 0s) {
  for (int i = 0; i <= retries; ++i) t.at(from + i * 67ms).a().write_only(psn);
}

std::string reason_for_silence(const Timeline& t) {
  return finding_of(analyze(t), "no-response").evidence["likely_reason"];
}

}  // namespace

TEST_CASE("no-response names the likely reason") {
  Timeline t;
  std::string reason;
  SUBCASE("TTL 1") { t.a().envelope.ttl = 1, reason = "ttl-1"; }
  SUBCASE("RoCEv1") { t.a().envelope.wire = Wire::roce_v1, reason = "roce-v1"; }
  SUBCASE("a partition") { t.a().pkey = 0x8002, reason = "pkey"; }
  SUBCASE("TCP passes") {
    t.trace.push_back({second, build_tcp_frame(t.b().envelope, 1, 1, {})});
    reason = "udp-4791-filtered";
  }
  SUBCASE("an ICMP error") {
    const Buffer refused = build_frame(t.a().envelope, {});
    t.trace.push_back({second, build_ip_frame({.src = 9, .dst = 1}, 1,
                                              from_hex("030d0000 00000000") +
                                                  Buffer{&refused[14], &refused[42]})});
    reason = "icmp-error";
  }
  retry_in_vain(t, 5, 7);
  CHECK(reason_for_silence(t) == reason);
}

TEST_CASE("a peer that stops is told from one that never answered, and from the end of the file") {
  Timeline t;
  t.at(0us).a().write_only(4);
  t.at(5us).b().ack(4);
  t.at(1ms).a().write_only(5);
  CHECK(analyze(t).findings.empty());

  retry_in_vain(t, 5, 3, 68ms);
  CHECK(reason_for_silence(t) == "stopped");
  CHECK(finding_of(analyze(t), "no-response").evidence["timeout_exponent"] == 14);
  CHECK_FALSE(rules_fired(analyze(t)).contains("retransmission-storm"));
}

TEST_CASE("streams that time out together are an outage, and a new TTL is a new path") {
  Timeline t;
  const auto on_each_qp = [&](std::uint32_t psn, bool answered) {
    for (std::uint32_t qp = 0; qp < 3; ++qp) {
      t.a().peer_qp = 0x20 + qp;
      t.b().peer_qp = 0x40 + qp;
      answered ? t.b().ack(qp * 50'000 + psn) : t.a().write_only(qp * 50'000 + psn);
    }
  };
  t.at(0us), on_each_qp(0, false);
  t.at(5us), on_each_qp(0, true);
  t.at(10us), on_each_qp(1, false);
  t.at(67ms), on_each_qp(1, false);
  t.b().envelope.ttl = 62;
  t.at(67005us), on_each_qp(1, true);

  const Finding outage = finding_of(analyze(t), "outage");
  CHECK(outage.streams.size() == 3);
  CHECK(outage.evidence["duration_s"].get<double>() == doctest::Approx(0.067).epsilon(0.01));
  CHECK(outage.evidence["path_change"] == "the TTL went from 64 to 62");
}

TEST_CASE("two ends with different path MTUs") {
  Timeline t;
  t.a().write(0, 2, 4096);
  t.b().ack(1).write(900, 3, 1024);
  t.a().ack(902);
  CHECK(alarms(analyze(t)) == RuleIds{"mtu-mismatch"});
}

TEST_CASE("P_Keys match unless the partitions differ or both members are limited") {
  for (const auto& [own, peers, match] :
       {std::tuple{0xffff, 0x7fff, true}, {0x7fff, 0xffff, true}, {0x8001, 0x8002, false}}) {
    Timeline t{Wire::infiniband};
    t.a().pkey = own;
    t.b().pkey = peers;
    t.a().write_only(1);
    t.b().ack(1);
    CHECK(alarms(analyze(t)).empty() == match);
  }

  // One partition. Equal keys that are answered are passed over, so the sender only retries.
  for (const auto& [peers, match] : {std::pair{0x7fff, false}, {0xffff, true}}) {
    Timeline t{Wire::infiniband};
    t.a().pkey = 0x7fff;
    t.b().pkey = peers;
    t.b().write_only(900);
    retry_in_vain(t, 5, 3, 1ms);
    const CaptureReport report = analyze(t);
    REQUIRE(alarms(report).contains("pkey-mismatch") != match);
    if (!match) {
      CHECK(finding_of(report, "pkey-mismatch").summary.find("neither is a full member") !=
            std::string::npos);
    }
  }
}

TEST_CASE("bad ICRCs that the receiver acknowledges are only a note") {
  Timeline t;
  t.a().write_only(1).write_only(2);
  for (Record& record : t.trace) record.bytes.back() ^= 1;
  CHECK(alarms(analyze(t)) == RuleIds{"bad-crc"});
  CHECK(finding_of(analyze(t), "bad-crc").evidence["pattern"] == "every-packet");

  t.b().ack(2);
  CHECK(finding_of(analyze(t), "bad-crc").severity == Severity::note);
}

TEST_CASE("a source port that a mirror overwrote is recovered from the ICRC") {
  Timeline t;
  t.a().envelope.src_port = 61'464;
  t.a().write_only(1).write_only(2);
  for (Record& record : t.trace) record.bytes[34] = 0x12, record.bytes[35] = 0xb7;
  const Finding finding = finding_of(analyze(t), "bad-crc");
  CHECK(finding.severity == Severity::note);
  CHECK(finding.evidence["original_src_port"] == 61'464);
}

TEST_CASE("a PSN garbled by damage opens no gap") {
  Timeline t;
  t.a().write_only(1).write_only(2);
  t.trace.back().bytes[52] ^= 0x40;
  t.a().write_only(3);
  t.at(5us).b().nak(2);
  t.at(9us).a().write_only(2).write_only(3);
  t.b().ack(3);
  const CaptureReport report = analyze(t);
  CHECK(alarms(report) == RuleIds{"bad-crc", "packet-loss"});
  CHECK(report.totals.retransmitted_packets == 2);
  CHECK(report.totals.capture_missed_packets == 0);
}

TEST_CASE("RoCE on another port, and a malformed packet") {
  Timeline t;
  t.a().envelope.dst_port = t.b().envelope.dst_port = 4792;
  t.a().write_only(1, 512);
  t.trace.back().cut_to(128);
  t.b().ack(1);
  CHECK(alarms(analyze(t)) == RuleIds{"nonstandard-port"});
  CHECK(analyze(t).totals.rdma_packets == 2);

  t.b().send({.opcode = op::ack, .psn = 1, .size = 8, .msn = 1});
  CHECK(alarms(analyze(t)) == RuleIds{"malformed-packet", "nonstandard-port"});
}

TEST_CASE("a short storm stands out in a long calm, and steady light loss is none") {
  Trace trace = simulate_connections(
                    {.connections = 1, .messages = 1500, .reads = false, .loss_after_tap = 0.001})
                    .trace;
  CHECK(alarms(analyze(trace)) == RuleIds{"packet-loss"});

  const Nanos calm = trace.back().time;
  for (Record& record :
       simulate_connections({.seed = 2, .connections = 1, .reads = false, .loss_after_tap = 0.1})
           .trace) {
    record.time += calm;
    trace.push_back(std::move(record));
  }
  CHECK(finding_of(analyze(trace), "retransmission-storm").span.first.time > calm);
}

TEST_CASE("many QPs that each rewind once, all together, are a storm") {
  const ConnectionLog log = simulate_connections(
      {.connections = 48, .messages = 5, .reads = false, .loss_after_tap = 0.05});
  REQUIRE(log.resends * 5 > log.trace.size());
  CHECK(alarms(analyze(log.trace)).contains("retransmission-storm"));
}

TEST_CASE("a dead peer shows however short the timer is") {
  Timeline t;
  t.at(0us).a().write_only(4);
  t.at(3us).b().ack(4);
  for (int retry = 0; retry < 8; ++retry) t.at(10us + retry * 262us).a().write_only(5);
  CHECK(alarms(analyze(t)).contains("no-response"));
}

TEST_CASE("a policy changes a rule's severity and thresholds") {
  const Trace trace =
      simulate_connections({.connections = 1, .reads = false, .loss_after_tap = 0.1}).trace;
  Policy policy;
  policy.rules["packet-loss"].severity = Severity::error;
  policy.rules["ack-timeout"].severity = Severity::off;
  policy.rules["retransmission-storm"].thresholds["min_rewinds"] = 1000;
  const CaptureReport report = analyze(trace, policy);
  CHECK(rules_fired(analyze(trace)).contains("retransmission-storm"));
  CHECK(alarms(report) == RuleIds{"packet-loss"});
  CHECK(finding_of(report, "packet-loss").severity == Severity::error);
}

TEST_CASE("loss between very many hosts is one finding that loses no stream") {
  Timeline t;
  for (std::uint16_t host = 10; host < 70; ++host) {
    t.a().envelope.src = t.b().envelope.dst = host;
    t.a().write_only(1).write_only(2);
    t.b().nak(1);
    t.a().write_only(1).write_only(2);
  }
  const CaptureReport report = analyze(t);
  std::size_t streams = 0;
  for (const Finding& finding : report.findings) streams += finding.streams.size();
  CHECK(report.findings.size() == 1);
  CHECK(streams == 60);
}

}  // namespace rdmascope::test
