#include "report/text/text_report.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <sstream>

#include "report/story.h"
#include "report/tables.h"
#include "support/made_up_reports.h"

namespace rdmascope::test {
namespace {

std::string text_of(const CaptureReport& capture, const TextStyle& style = {}) {
  std::ostringstream out;
  write_text({{capture}}, style, out);
  return out.str();
}

TEST_CASE("the text report stays short, and many findings of one rule do not hide another") {
  CaptureReport capture = quiet_capture(1'000'000, 2000);
  for (StreamId id = 0; id < 25; ++id) add_finding(capture, "no-response", Severity::error, id);
  add_finding(capture, "packet-loss", Severity::warning);
  const std::string text = text_of(capture);
  CHECK(std::count(text.begin(), text.end(), '\n') < 50);
  CHECK(text.find("warning  packet-loss") != std::string::npos);
  CHECK(text.find("23 no-response") != std::string::npos);
  CHECK(text_of(capture, {.verbose = true}).find("(finding 24)") != std::string::npos);
}

TEST_CASE("a chain of causes is told from its root") {
  CaptureReport capture = quiet_capture();
  add_finding(capture, "shared-priority", Severity::warning);
  add_finding(capture, "packet-loss", Severity::warning).caused_by = {0};
  add_finding(capture, "retransmission-storm", Severity::error).caused_by = {1};
  add_finding(capture, "bad-crc", Severity::error);
  CHECK(verdict(capture) == "2 errors and 2 warnings.");
  CHECK(cause_chains(capture) ==
        std::vector<std::string>{"Root cause: shared-priority, which led to packet-loss, and so to "
                                 "retransmission-storm."});
}

TEST_CASE("the streams shown are those that suffered, then the busiest") {
  CaptureReport capture = quiet_capture(1000, 50);
  capture.streams[40].time_spent.timeout = second;
  capture.streams[7].payload_bytes = 9000;
  capture.streams[20].payload_bytes = 5000;
  CHECK(notable_streams(capture, 3) == std::vector<StreamId>{40, 7, 20});
}

TEST_CASE("wrapping counts characters, and keeps a long word whole") {
  CHECK(wrapped("µµµ → µµµ abcdefghijklmno x", 11, "> ", 2) ==
        "> µµµ → µµµ\n  abcdefghijklmno\n  x\n");
}

TEST_CASE("quantities line up on the right, and addresses on the left") {
  const Table table{"", {"Host", "Sent"}, {{"10.0.0.1", "5 kB"}, {"10.0.0.100", "1,024 B"}}};
  CHECK(table_text(table) == "Host           Sent\n10.0.0.1       5 kB\n10.0.0.100  1,024 B\n");
}

}  // namespace
}  // namespace rdmascope::test
