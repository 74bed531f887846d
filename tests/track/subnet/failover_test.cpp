#include <doctest/doctest.h>

#include "model/subnet/subnet_model.h"
#include "small_subnet.h"

namespace rdmascope::test {

namespace {

struct StalledSubnet : SmallSubnet {
  /// `meanwhile` happens after the second of four tries.
  void stall(const std::function<void()>& meanwhile, bool resumes = true) {
    for (std::uint32_t psn = 1; psn <= 4; ++psn) write(manager, far, psn);
    for (int attempt = 0; attempt < 4; ++attempt) {
      for (std::uint32_t psn = 5; psn <= 7; ++psn) write(manager, far, psn, false);
      if (attempt == 1) meanwhile();
      wait(67 * millisecond);
    }
    for (std::uint32_t psn = 5; psn <= 7; ++psn) write(manager, far, psn, resumes);
  }
  void reroute_far() { rewrite(leaf1, far, 8); }
};

}  // namespace

TEST_CASE_FIXTURE(StalledSubnet,
                  "only a write to the stalled route, during the stall, repairs it") {
  run();
  std::string expected = "self-healed";
  SUBCASE("to this route") {
    stall([&] { reroute_far(); });
    expected = "sm-reroute";
  }
  SUBCASE("to another") {
    stall([&] { rewrite(leaf1, other, 8); });
  }
  SUBCASE("afterwards") {
    stall([] {});
    reroute_far();
  }
  SUBCASE("over a table that the capture had not shown") {
    trace.clear();
    stall([&] { reroute_far(); });
    expected = "sm-reroute";
  }
  CHECK(finding_of(report(), "outage").evidence["failover"] == expected);
}

TEST_CASE_FIXTURE(StalledSubnet, "a reroute after which nothing resumes is no failover") {
  run();
  stall([&] { reroute_far(); }, false);
  const CaptureReport result = report();
  CHECK(finding_of(result, "no-response").evidence["failover"] == "none");
  CHECK(says(finding_of(result, "no-response"), "still did not resume"));
}

TEST_CASE_FIXTURE(StalledSubnet,
                  "with no management traffic the verdict admits what it cannot see") {
  stall([] {});
  const CaptureReport result = report();
  const Finding& outage = finding_of(result, "outage");
  CHECK(outage.evidence["failover"] == "self-healed");
  CHECK(outage.evidence["manager_in_sight"] == false);
  CHECK(says(outage, "cannot be ruled out"));
}

}  // namespace rdmascope::test
