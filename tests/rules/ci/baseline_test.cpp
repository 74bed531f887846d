#include <doctest/doctest.h>

#include "rules/ci/gates.h"
#include "support/made_up_reports.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

CaptureReport lossy(std::uint64_t naks, std::uint64_t packets = 10'000, Nanos time_lost = 0) {
  CaptureReport capture = quiet_capture(packets);
  capture.totals.sequence_naks = naks;
  add_finding(capture, "packet-loss", Severity::warning, 0, time_lost);
  return capture;
}

/// The regression's summary; empty if the run passes even at --fail-on warning.
std::string regression_between(const CaptureReport& before, CaptureReport now,
                               const Policy& policy = {}) {
  const Report baseline{{before}};
  apply_gates(policy, &baseline, now);
  for (const Finding& finding : now.findings) {
    if (now.fails(finding, Severity::warning)) return finding_of(now, "regression").summary;
  }
  return "";
}

TEST_CASE("a warning that the baseline lacks is a regression, and a note is not") {
  CHECK(regression_between(quiet_capture(), lossy(1)) ==
        "packet-loss is new: the baseline does not have it.");
  CaptureReport noted = quiet_capture();
  add_finding(noted, "reordering", Severity::note);
  CHECK(regression_between(quiet_capture(), noted).empty());
}

TEST_CASE("chance, a longer run and a shorter one are no regression") {
  CHECK(regression_between(lossy(1), lossy(3)).empty());
  CHECK(regression_between(lossy(100), lossy(140)).empty());
  CHECK(regression_between(lossy(100, 10'000, second), lossy(1000, 100'000, 10 * second)).empty());
  CHECK(regression_between(lossy(100, 10'000, second), lossy(100, 1000, second)).empty());
  CHECK(regression_between(lossy(100), lossy(5)).empty());
}

TEST_CASE("more events, more time lost and a higher severity are each worse") {
  CHECK(regression_between(lossy(100), lossy(200))
            .ends_with("from 100 in 10,000 packets to 200 in 10,000."));
  CHECK(regression_between(lossy(5, 10'000, 10 * millisecond), lossy(5, 10'000, 40 * millisecond))
            .ends_with("from 10 ms to 40 ms."));
  CHECK(regression_between(lossy(5, 10'000, 10 * microsecond), lossy(5, 10'000, 40 * microsecond))
            .empty());
  CaptureReport graver = lossy(5);
  graver.findings[0].severity = Severity::error;
  CHECK(regression_between(lossy(5), graver).ends_with("from warning to error."));
}

TEST_CASE("the policy sets how much growth is worse") {
  const Policy lenient = parse_policy("[rules.regression]\ngrowth_factor = 3\n");
  CHECK(regression_between(lossy(100), lossy(200), lenient).empty());
  CHECK_FALSE(regression_between(lossy(100), lossy(400), lenient).empty());
}

TEST_CASE("trouble on another host is new, unless the policy says that hosts vary") {
  CaptureReport spread = lossy(5);
  add_finding(spread, "packet-loss", Severity::warning, 1);
  CHECK(regression_between(lossy(5), spread).ends_with("also affects 10.0.0.2."));

  CaptureReport elsewhere = lossy(5);
  elsewhere.findings[0].hosts = {host_number(50), host_number(51)};
  CHECK(regression_between(lossy(5), elsewhere).ends_with("affects 10.0.0.50 and 10.0.0.51."));
  CHECK(regression_between(lossy(5), elsewhere, parse_policy("[rules.regression]\nany_hosts = 1"))
            .empty());
}

TEST_CASE("one incident that grows much worse is not hidden by a larger one") {
  const auto with_second = [](Nanos time_lost) {
    CaptureReport capture = lossy(5, 10'000, 10 * second);
    add_finding(capture, "packet-loss", Severity::warning, 1, time_lost);
    return capture;
  };
  CHECK(regression_between(with_second(millisecond), with_second(3 * millisecond)).empty());
  CHECK(regression_between(with_second(millisecond), with_second(second))
            .ends_with("from 1 ms to 1 s."));
}

TEST_CASE("a capture's counterpart is the one whose path ends most like its own") {
  const Report baseline{{{.path = "old/a/job.pcap"},
                         {.path = "old/b/job.pcap"},
                         {.path = "old/c.pcap", .error = "cut"}}};
  const auto counterpart_of = [&](const char* path) {
    CaptureReport capture{.path = path};
    apply_gates({}, &baseline, capture);
    return capture.baseline_path.value_or("none");
  };
  CHECK(counterpart_of("/new/b/job.pcap") == baseline.captures[1].path);
  CHECK(counterpart_of("new/z/job.pcap") == "none");
  CHECK(counterpart_of("other.pcap") == "none");
  CHECK(counterpart_of("old/c.pcap") == "none");

  CaptureReport stranger = lossy(5);
  apply_gates({}, &baseline, stranger);
  CHECK(is_inconclusive(stranger, "regression"));
  CHECK(stranger.fails(stranger.findings[0], Severity::warning));
}

}  // namespace
}  // namespace rdmascope::test
