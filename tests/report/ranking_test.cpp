#include "report/ranking.h"

#include <doctest/doctest.h>

#include "support/made_up_reports.h"

namespace rdmascope::test {
namespace {

TEST_CASE("the host that all trouble shares ranks first, and symptoms count towards their root") {
  Report report;
  for (StreamId sender = 0; sender < 3; ++sender) {
    CaptureReport capture = quiet_capture(1000, 3);
    add_finding(capture, "packet-loss", Severity::warning, sender, 1 * second);
    add_finding(capture, "retransmission-storm", Severity::error, sender, 2 * second).caused_by = {
        0};
    add_finding(capture, "reordering", Severity::note, sender);
    report.captures.push_back(capture);
  }
  const Ranking ranking = rank_trouble(report);
  REQUIRE(ranking.causes.size() == 1);
  CHECK(ranking.causes[0].rule == "packet-loss");
  CHECK(ranking.causes[0].captures.size() == 3);
  CHECK(ranking.causes[0].time_lost == 6 * second);
  REQUIRE(ranking.hosts.size() == 4);
  CHECK(ranking.hosts[0].address == host_number(100));
  CHECK(ranking.hosts[0].peers.size() == 3);
}

}  // namespace
}  // namespace rdmascope::test
