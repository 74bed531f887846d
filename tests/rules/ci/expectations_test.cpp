#include <doctest/doctest.h>

#include "rules/ci/gates.h"
#include "rules/ci/measures.h"
#include "support/made_up_reports.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

CaptureReport held_to(CaptureReport capture, const std::string& policy_text) {
  const Policy policy = parse_policy(policy_text);
  apply_gates(policy, nullptr, capture);
  return capture;
}

TEST_CASE("a budget may be reached but not passed") {
  CaptureReport capture = quiet_capture(10'000);
  capture.totals.retransmitted_packets = 50;
  CHECK(held_to(capture, "[budgets]\nretransmitted_percent = 0.5").findings.empty());
  CHECK(finding_of(held_to(capture, "[budgets]\nretransmitted_percent = 0.4"), "expectation-unmet")
            .summary ==
        "The policy allows at most 0.4 for retransmitted_percent, and this capture shows 0.5.");
}

TEST_CASE("a required event must occur") {
  CaptureReport capture = quiet_capture();
  CHECK(alarms(held_to(capture, "[required]\ncnps = true")) == RuleIds{"expectation-unmet"});
  capture.totals.cnps = 1;
  CHECK(held_to(capture, "[required]\ncnps = true").findings.empty());
}

TEST_CASE("a budget that the capture cannot measure is inconclusive, not met") {
  CaptureReport cut = quiet_capture();
  cut.totals.icrc_unchecked = cut.totals.rdma_packets;
  const CaptureReport judged = held_to(cut, "[budgets]\nicrc_bad = 0");
  CHECK(judged.findings.empty());
  CHECK(is_inconclusive(judged, "expectation-unmet"));
}

TEST_CASE("every measure that a policy may name has a value") {
  CaptureReport capture = quiet_capture();
  capture.streams[0].payload_bytes = 125'000'000;
  capture.streams[0].ack_latency = {.samples = 9, .p99 = 7 * microsecond};
  for (const std::string_view name : derived_measures)
    CHECK_MESSAGE(measure_of(capture, name), name);
  CHECK(measure_of(capture, "goodput_gbps") == 1.0);
  CHECK(measure_of(capture, "ack_latency_p99_us").value_or(0) == doctest::Approx(7));
}

TEST_CASE("a waiver covers its rule on its hosts alone") {
  CaptureReport capture = quiet_capture();
  add_finding(capture, "packet-loss", Severity::warning, 0);
  add_finding(capture, "packet-loss", Severity::warning, 1);
  add_finding(capture, "ack-timeout", Severity::warning, 1);
  add_finding(capture, "packet-loss", Severity::warning, 1).hosts.push_back(host_number(7));
  const CaptureReport judged = held_to(
      capture, "[[waivers]]\nrule = 'packet-loss'\nhosts = ['10.0.0.2']\nreason = 'bad optic'");
  REQUIRE(judged.excused.size() == 1);
  CHECK(judged.excused.at(1).reason == "bad optic");
}

}  // namespace
}  // namespace rdmascope::test
