#include "rules/causes.h"

#include <doctest/doctest.h>

#include "support/fabric/faults.h"

namespace rdmascope::test {
namespace {

using Ids = std::vector<std::uint32_t>;

/// Between hosts 1 and `peer`, for a second from `start`.
Finding event(const char* rule, Severity severity, int start = 1, std::uint32_t peer = 2) {
  Finding finding{
      .rule = rule, .severity = severity, .hosts = {Address::ipv4(1), Address::ipv4(peer)}};
  finding.span = {{static_cast<FrameNumber>(start), start * second}, {99, (start + 1) * second}};
  return finding;
}

std::vector<Finding> linked(std::vector<Finding> findings) {
  link_causes(findings, {});
  return findings;
}

}  // namespace

TEST_CASE("a root leads its symptoms, even when they are more severe") {
  const auto findings = linked({event("retransmission-storm", Severity::error),
                                event("ecn-disabled", Severity::warning),
                                event("shared-priority", Severity::warning)});
  CHECK(findings[0].rule == "shared-priority");
  CHECK(findings[1].rule == "retransmission-storm");
  CHECK(findings[1].caused_by == Ids{0});
  CHECK(findings[2].id == 2);
  CHECK(findings[2].caused_by.empty());
}

TEST_CASE("a cause shares time, hosts and class with its symptom, and is more than a note") {
  Finding storm = event("retransmission-storm", Severity::error);
  storm.priority = 3;
  Finding other_class = event("shared-priority", Severity::warning);
  other_class.priority = 0;
  for (const Finding& unrelated : {event("shared-priority", Severity::warning, 10),
                                   event("shared-priority", Severity::warning, 1, 3),
                                   event("shared-priority", Severity::note), other_class}) {
    CHECK(linked({storm, unrelated})[0].rule == "retransmission-storm");
  }
  Finding latecomer = event("pfc-storm", Severity::error);
  latecomer.span.first.time += 700 * millisecond;
  CHECK(linked({storm, latecomer})[0].rule == "retransmission-storm");

  Finding anyone = event("pfc-storm", Severity::error);
  anyone.hosts.clear();
  CHECK(linked({storm, anyone})[1].caused_by == Ids{0});
}

TEST_CASE("the report of a queue shared with TCP leads with the shared queue") {
  const Outcome outcome = simulate(scenario_of(Fault::tcp_in_the_same_queue, 7));
  const CaptureReport report = analyze(outcome.taps[receiver_tap].trace);
  CHECK(report.findings.at(0).rule == "shared-priority");
  CHECK(finding_of(report, "packet-loss").caused_by.at(0) == 0);
  CHECK(report.checklist.at(1).result == Check::Result::fail);
}

}  // namespace rdmascope::test
