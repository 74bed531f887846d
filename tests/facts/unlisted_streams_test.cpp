// Sums over the listed streams are short once some are not listed.
#include <doctest/doctest.h>

#include "rules/ci/measures.h"
#include "support/timeline.h"

namespace rdmascope::test {

TEST_CASE("a report with unlisted streams claims no sum over all of them") {
  Timeline t;
  t.a().write_only(0);
  t.b().ack(0);
  Facts facts = facts_of(t.trace);
  CHECK(measure_of(report_of(facts), "payload_bytes") == 64.0);

  facts.streams_not_listed = 9;
  const CaptureReport report = report_of(facts);
  CHECK(measure_of(report, "streams") == 10.0);
  CHECK(measure_of(report, "time_lost_ms") == 0.0);
  for (const char* name : {"payload_bytes", "goodput_gbps", "ack_latency_p99_us"})
    CHECK_FALSE(measure_of(report, name).has_value());
  CHECK(report.all_clear.find("at least 1 message") != std::string::npos);
  CHECK(is_inconclusive(report, "low-path-entropy"));
  CHECK_FALSE(is_inconclusive(report, "capture-one-way"));

  facts.transport.host_pairs[{facts.streams[0].src, {}}].rdma_packets = 9;
  CHECK(is_inconclusive(report_of(facts), "capture-one-way"));
}

}  // namespace rdmascope::test
