#include <doctest/doctest.h>

#include "support/iwarp_builder.h"

namespace rdmascope::test {
namespace {

constexpr std::uint8_t enhanced_crc = mpa_flag::enhanced | mpa_flag::crc;

/// The warnings of iwarp-protocol, by kind.
std::string violations_in(const IwarpTalk& talk) {
  std::string names;
  for (const Finding& finding : analyze(talk.trace).findings) {
    if (finding.rule != "iwarp-protocol" || finding.severity != Severity::warning) continue;
    names += (names.empty() ? "" : " ") + finding.evidence["violation"].get<std::string>();
  }
  return names;
}

std::string after_negotiating(std::string_view asked, std::string_view given, const Buffer& first) {
  IwarpTalk talk;
  talk.send_bytes(0, mpa_request(enhanced_crc, from_hex(asked)));
  talk.send_bytes(1, mpa_reply(given.empty() ? 0 : enhanced_crc, from_hex(given)));
  talk.send(0, first);
  return violations_in(talk);
}

std::string after_sending(const std::vector<Buffer>& segments) {
  IwarpTalk talk;
  talk.handshake();
  for (const Buffer& segment : segments) talk.send(0, segment);
  return violations_in(talk);
}

TEST_CASE("peer-to-peer negotiation") {
  const Buffer empty_write = ddp_write(0, 0);
  CHECK(after_negotiating("0010 0010", "0010 0010", ddp_send(1)).empty());
  CHECK(after_negotiating("8010 c010", "8010 8010", empty_write).empty());
  CHECK(after_negotiating("8010 c010", "8010 4010", ddp_read_request(1, 0, 0)).empty());
  CHECK(after_negotiating("c010 0010", "c010 0010", ddp_send(1, 0)).empty());

  CHECK(after_negotiating("8010 c010", "0010 0010", ddp_send(1)) == "peer-to-peer-dropped");
  CHECK(after_negotiating("8010 c010", "", ddp_send(1)) == "peer-to-peer-dropped");
  CHECK(after_negotiating("0010 0010", "8010 8010", empty_write) == "peer-to-peer-unasked");
  CHECK(after_negotiating("8010 4010", "8010 8010", empty_write) == "no-common-rtr");
  CHECK(after_negotiating("8010 c010", "8010 4010", empty_write) == "wrong-rtr");
  CHECK(after_negotiating("8010 c010", "8010 8010", ddp_write(0, 8)) == "wrong-rtr");
}

TEST_CASE("a start-up frame with an impossible length is reported, and FPDUs are still found") {
  IwarpTalk talk;
  Buffer request = mpa_request(mpa_flag::crc, letters(8));
  request[18] = 0xff;
  talk.send_bytes(0, request);
  talk.send_bytes(1, mpa_reply(0));
  talk.send(0, ddp_send(1));
  CHECK(violations_in(talk) == "bad-startup");
  CHECK(analyze(talk.trace).totals.iwarp_fpdus == 1);
}

TEST_CASE("MSNs and offsets must follow on") {
  const Buffer first_half = ddp_untagged(3, 0, 1, letters(10), 0, false);
  CHECK(after_sending({ddp_send(1), ddp_read_request(1, 0, 8), ddp_send(2)}).empty());
  CHECK(after_sending({first_half, ddp_untagged(3, 0, 1, letters(10), 10), ddp_send(2)}).empty());
  CHECK(after_sending({ddp_write(0, 10, false), ddp_read_response(0, 4), ddp_write(10)}).empty());

  CHECK(after_sending({ddp_send(2)}) == "msn");
  CHECK(after_sending({ddp_send(1), ddp_send(3), ddp_send(4)}) == "msn");
  CHECK(after_sending({ddp_send(1), ddp_send(1)}) == "msn");
  CHECK(after_sending({first_half, ddp_send(2)}) == "msn");
  CHECK(after_sending({first_half, ddp_untagged(3, 0, 1, letters(10), 12)}) == "offset");
  CHECK(after_sending({ddp_write(0, 10, false), ddp_write(20)}) == "offset");
  CHECK(after_sending({ddp_untagged(3, 1, 1, letters(10))}) == "header");
  CHECK(after_sending({ddp_untagged(14, 0, 1, letters(10))}) == "header");
}

TEST_CASE("an MSN wraps") {
  IwarpTalk talk;
  for (const std::uint32_t msn : {0xffff'ffffU, 0U, 1U}) talk.send(0, ddp_send(msn));
  CHECK(violations_in(talk).empty());
}

TEST_CASE("a Terminate is tied to the READ that it refuses") {
  IwarpTalk talk;
  talk.handshake();
  const Buffer refused = ddp_read_request(1, 0, 4096);
  talk.send(0, refused);
  talk.send(0, ddp_read_request(2, 0, 64));
  talk.send(1, ddp_untagged(7, 2, 1, from_hex("0101e000 002e") + refused));
  const CaptureReport report = analyze(talk.trace);
  REQUIRE(rules_fired(report) == RuleIds{"iwarp-terminate"});
  const Finding& finding = report.findings[0];
  CHECK(finding.evidence["reason"] == "base or bounds violation");
  CHECK(finding.evidence["stag"] == 0x5678);
  CHECK(finding.frames == std::vector<FrameNumber>{3, 5});
  CHECK(report.streams.size() == 1);
}

TEST_CASE("a bad CRC counts only where CRCs were agreed, and upsets no order check") {
  for (const bool agreed : {true, false}) {
    IwarpTalk talk;
    talk.handshake(agreed ? mpa_flag::crc : 0);
    talk.writers[0].crc = true;
    for (std::uint32_t msn = 1; msn <= 3; ++msn) {
      Buffer fpdu = talk.writers[0].frame(ddp_send(msn));
      if (msn == 2) fpdu[agreed ? 15 : 50] ^= 0x40;
      talk.send_bytes(0, fpdu);
    }
    const CaptureReport report = analyze(talk.trace);
    CHECK(report.totals.mpa_crc_bad == (agreed ? 1 : 0));
    CHECK(rules_fired(report) == (agreed ? RuleIds{"bad-crc"} : RuleIds{}));
  }
}

TEST_CASE("a request that is rejected, or met with a close, is a failed connection") {
  IwarpTalk talk;
  talk.send_bytes(0, mpa_request(mpa_flag::crc));
  CHECK(analyze(talk.trace).findings.empty());
  std::string expected;
  SUBCASE("rejected") {
    talk.send_bytes(1, mpa_reply(mpa_flag::reject, from_hex("1b5b324a")));
    expected = "private data 0x1b5b324a";
  }
  SUBCASE("closed") {
    talk.control(1, 0x11);
    expected = "without answering";
  }
  const CaptureReport report = analyze(talk.trace);
  REQUIRE(rules_fired(report) == RuleIds{"connection-failed"});
  CHECK(report.findings[0].summary.find(expected) != std::string::npos);
}

}  // namespace
}  // namespace rdmascope::test
