#include <doctest/doctest.h>

#include <algorithm>

#include "model/subnet/subnet_model.h"
#include "small_subnet.h"

namespace rdmascope::test {

TEST_CASE_FIXTURE(SmallSubnet, "a loop counts once the manager leaves it standing") {
  run();
  rewrite(spine1, far, 1);
  SUBCASE("to the end") {
    CHECK(finding_of(report(), "routing-loop").evidence["cycle"].size() == 2);
  }
  SUBCASE("until a later sweep") {
    idle(1);
    rewrite(spine1, far, 2);
    CHECK(finding_of(report(), "routing-loop").evidence["repaired"] == true);
  }
  SUBCASE("but not within one reroute") {
    wait(20 * millisecond);
    rewrite(leaf1, far, 8);
    idle(1);
    CHECK(rules_fired(report()) == RuleIds{"reroute"});
  }
}

TEST_CASE_FIXTURE(SmallSubnet, "a missing entry matters only where hosts' traffic passes") {
  run();
  SUBCASE("on the way") {
    rewrite(spine1, far, 0xff);
    CHECK(finding_of(report(), "unreachable-lid").evidence["reason"] == "no-entry");
  }
  SUBCASE("on an unused spine, and between spines") {
    rewrite(spine2, far, 0xff);
    rewrite(spine2, spine1, 0xff);
    CHECK(alarms(report()).empty());
  }
}

TEST_CASE_FIXTURE(SmallSubnet, "a write that the switch refuses changes nothing") {
  run();
  exchange(leaf1, 2, 0x19, 0, Buffer(64, 0xff), 0x1c);
  idle(1);
  CHECK(rules_fired(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet,
                  "a block whose write drew no captured answer is unknown, not stale") {
  run();
  unlink(leaf1, 7);
  link_trap(leaf1);
  sweep();
  idle(1);
  const auto answers_write = [](const Record& record) {
    return record.bytes[28 + 3] == 0x81 && record.bytes[28 + 17] == 0x19;
  };
  trace.erase(std::remove_if(trace.end() - 60, trace.end(), answers_write), trace.end());
  CHECK(alarms(report()) == RuleIds{"link-down"});
}

TEST_CASE_FIXTURE(SmallSubnet,
                  "a dead port in a table is a fault once the manager has had its chance") {
  run();
  unlink(leaf1, 7);
  link_trap(leaf1);
  read_port(leaf1, 7);
  CHECK(alarms(report()) == RuleIds{"link-down"});
  CHECK(is_inconclusive(report(), "unreachable-lid"));
  idle(1);
  CHECK(finding_of(report(), "unreachable-lid").evidence["reason"] == "dead-port");
}

TEST_CASE_FIXTURE(SmallSubnet, "a host that loses one of two ports loses one LID, and stays") {
  const Id dual = add_host("dual", 2);
  link(leaf1, 3, dual, 1);
  link(leaf2, 3, dual, 2);
  run();
  CHECK(rules_fired(report()).empty());
  unlink(leaf2, 3);
  sweep();
  CHECK(finding_of(report(), "unreachable-lid").evidence["lids"] == Json::array({10}));
  const Facts facts = facts_of(trace);
  const Topology& topology = facts.subnet.model->topology;
  CHECK_FALSE(topology.node(topology.by_guid.at(guid_of(dual))).lost);
}

TEST_CASE_FIXTURE(SmallSubnet, "a link that fails and returns between sweeps is found in Init") {
  run();
  link(leaf1, 7, spine1, 1);
  sweep();
  const CaptureReport result = report();
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].evidence["times"] == 1);
}

TEST_CASE_FIXTURE(SmallSubnet, "a snap length that hides the subnet is not a clean bill") {
  run();
  CHECK_FALSE(is_inconclusive(report(), "link-down"));
  for (Record& record : trace) record.cut_to(128);
  CHECK(is_inconclusive(report(), "link-down"));
  CHECK(alarms(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "a flapping link is one finding") {
  run();
  for (int i = 0; i < 3; ++i) {
    unlink(leaf1, 7);
    sweep();
    idle(1);
    link(leaf1, 7, spine1, 1);
    sweep();
    idle(1);
  }
  const CaptureReport result = report();
  CHECK(alarms(result) == RuleIds{"link-down"});
  CHECK(finding_of(result, "link-down").evidence["times"] == 3);
}

TEST_CASE_FIXTURE(SmallSubnet, "trap 128 for a host that joins is no failure") {
  run();
  link(leaf2, 3, add_host("new"), 1);
  link_trap(leaf2);
  CHECK(alarms(report()).empty());
  sweep();
  CHECK(rules_fired(report()) == RuleIds{"reroute"});
}

TEST_CASE_FIXTURE(SmallSubnet,
                  "a capture that starts at the trap still shows that a link went down") {
  run();
  trace.clear();
  unlink(leaf1, 7);
  link_trap(leaf1);
  sweep();
  const CaptureReport result = report();
  CHECK(rules_fired(result) == RuleIds{"link-down", "reroute"});
  CHECK(finding_of(result, "link-down").severity == Severity::warning);
}

}  // namespace rdmascope::test
