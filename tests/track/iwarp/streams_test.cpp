#include <doctest/doctest.h>

#include "support/iwarp_builder.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

TEST_CASE("a READ's response belongs to the requester's stream, and gives its latency") {
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_read_request(1, 0x100, 1500));
  talk.wait(980 * microsecond);
  talk.send(1, ddp_read_response(0x100, 1000, false));
  talk.send(1, ddp_read_response(0x100 + 1000, 500));
  const Facts facts = facts_of(talk.trace);
  REQUIRE(facts.streams.size() == 1);
  const Stream& stream = facts.streams[0];
  CHECK(stream.transport == Transport::iwarp);
  CHECK(stream.src_qp == 40'000);
  CHECK(stream.dst_qp == 7174);
  CHECK(stream.messages == 1);
  CHECK(stream.payload_bytes == 1500);
  CHECK(stream.largest_message == 1500);
  CHECK(stream.response_packets == 3);
  CHECK(stream.mean_completion == millisecond);
}

TEST_CASE("a response to a READ from before the capture is not paired with a later request") {
  IwarpTalk talk;
  talk.send(0, ddp_read_request(9, 0x2000, 100));
  talk.send(1, ddp_read_response(0x1000, 100));
  talk.wait(millisecond);
  talk.send(1, ddp_read_response(0x2000, 100));
  const LatencySummary latency = facts_of(talk.trace).iwarp.connections.at(0).sides[0].read_latency;
  CHECK(latency.samples == 1);
  CHECK(latency.most == 1020 * microsecond);
}

TEST_CASE("atomics and immediate data are messages like any other") {
  IwarpTalk talk;
  talk.handshake();
  talk.send(0, ddp_untagged(10, 1, 1, Buffer(52)));
  talk.send(1, ddp_untagged(11, 3, 1, Buffer(12)));
  talk.send(0, ddp_untagged(8, 0, 1, Buffer(8)));
  talk.send(0, ddp_untagged(9, 0, 2, Buffer(8)));
  const CaptureReport report = analyze(talk.trace);
  CHECK(report.findings.empty());
  REQUIRE(report.streams.size() == 1);
  CHECK(report.streams[0].messages_by_verb == std::array<std::uint64_t, 5>{2, 0, 0, 1, 0});
  CHECK(report.streams[0].mean_completion == 10 * microsecond);
}

TEST_CASE("ports that are used again start a new stream") {
  IwarpTalk talk;
  for (int connection = 0; connection < 2; ++connection) {
    talk.next[0] += 5000;
    talk.next[1] += 7000;
    talk.control(0, 0x02);
    talk.ack(0);
    talk.handshake();
    talk.send(0, ddp_send(1));
  }
  const CaptureReport report = analyze(talk.trace);
  CHECK(report.streams.size() == 2);
  CHECK(report.findings.empty());
}

TEST_CASE("closed connections are let go, and keep their streams") {
  Trace trace;
  for (std::uint16_t port = 10'000; port < 11'300; ++port) {
    IwarpTalk talk{port};
    talk.send(0, ddp_send(1, 4));
    talk.control(1, 0x14);
    trace.insert(trace.end(), talk.trace.begin(), talk.trace.end());
  }
  const Facts facts = facts_of(trace);
  REQUIRE(facts.iwarp.connections.size() == 1300);
  CHECK(facts.iwarp.connections[1299].sides[0].port == 11'299);
  CHECK(facts.iwarp.connections[7].sides[0].stream == 7);
}

TEST_CASE("iWARP is held to the policy's classes") {
  IwarpTalk talk;
  talk.handshake();
  for (int count = 0; count < 100; ++count) {
    talk.send(0, ddp_write(0));
    talk.ack(1);
  }
  CHECK(alarms(analyze(talk.trace, parse_policy("[fabric]\ndata_dscp = [0]"))).empty());
  CHECK(alarms(analyze(talk.trace, parse_policy("[fabric]\ndata_dscp = [26]"))) ==
        RuleIds{"priority-mismatch"});
}

TEST_CASE("the benchmark's iWARP capture is healthy") {
  const ScratchFolder folder;
  write_iwarp_capture(folder / "iwarp.pcap", 600);
  const CaptureReport report = analyze_file(folder / "iwarp.pcap");
  CHECK(report.totals.iwarp_fpdus == 600);
  CHECK(report.streams.size() == 64);
  CHECK(report.findings.empty());
}

}  // namespace
}  // namespace rdmascope::test
