#include <doctest/doctest.h>

#include "model/subnet/subnet_model.h"
#include "small_subnet.h"

namespace rdmascope::test {

TEST_CASE_FIXTURE(SmallSubnet, "a bring-up raises nothing, and names each LID") {
  run();
  CHECK(rules_fired(report()).empty());
  CHECK(facts_of(trace).subnet.names.at(6) == "far");
}

TEST_CASE_FIXTURE(SmallSubnet, "a cold port that shows the permissive LID is not at fault") {
  nodes[far].ports[1].lid = 0xffff;
  run();
  CHECK(rules_fired(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "an Active port that loses its LID is") {
  run();
  nodes[far].ports[1].lid = 0;
  read_port(far, 1);
  CHECK(finding_of(report(), "invalid-lid").evidence["lid"] == 0);
}

TEST_CASE_FIXTURE(SmallSubnet, "a LID that the manager assigns twice is a duplicate") {
  nodes[other].ports[1].planned_lid = lid_of(far);
  run();
  const CaptureReport result = report();
  CHECK(finding_of(result, "duplicate-lid").evidence["lid"] == 6);
  CHECK(says(finding_of(result, "duplicate-lid"), "assigned it twice"));
}

TEST_CASE_FIXTURE(SmallSubnet,
                  "LMC ranges that overlap are a duplicate, and a base must be aligned") {
  nodes[far].ports[1].lmc = 1;
  SUBCASE("overlap") {
    run();
    CHECK(finding_of(report(), "duplicate-lid").evidence["lid"] == 7);
  }
  SUBCASE("alignment") {
    nodes[far].ports[1].planned_lid = 21;
    run();
    CHECK(alarms(report()) == RuleIds{"invalid-lid"});
  }
}

TEST_CASE_FIXTURE(SmallSubnet, "a host that takes the manager's own LID is a duplicate") {
  run();
  nodes[far].ports[1].lid = 1;
  read_port(far, 1);
  CHECK(finding_of(report(), "duplicate-lid").evidence["lid"] == 1);
}

TEST_CASE_FIXTURE(SmallSubnet, "two hosts that swap LIDs in a renumbering are no duplicate") {
  run();
  std::swap(nodes[far].ports[1].planned_lid, nodes[near].ports[1].planned_lid);
  sweep();
  CHECK(alarms(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "a replacement adapter may inherit the LID") {
  run();
  const Id replacement = add_host("replacement");
  nodes[replacement].ports[1].planned_lid = lid_of(far);
  link(leaf2, 1, replacement, 1);
  sweep();
  CHECK(alarms(report()) == RuleIds{"link-down"});
  const Facts facts = facts_of(trace);
  CHECK(facts.subnet.names.at(6) == "replacement");
}

TEST_CASE_FIXTURE(SmallSubnet, "an LRH must carry LIDs that its packet may use") {
  const auto fired = [&](std::uint16_t slid, std::uint16_t dlid, std::uint8_t opcode) {
    trace.clear();
    send({.wire = Wire::infiniband, .src = slid, .dst = dlid}, {.opcode = opcode, .size = 8});
    return rules_fired(report()).contains("invalid-lid");
  };
  CHECK_FALSE(fired(1, 0xbfff, op::send_only));
  CHECK_FALSE(fired(1, 0xc000, op::ud + op::send_only));
  CHECK(fired(1, 0xc000, op::send_only));
  CHECK(fired(1, 0, op::send_only));
  CHECK(fired(1, 0xffff, op::ud + op::send_only));
  CHECK(fired(0, 1, op::send_only));
  CHECK(fired(0xc001, 1, op::send_only));
}

TEST_CASE_FIXTURE(SmallSubnet, "data traffic alone builds no model") {
  write(near, far, 1);
  CHECK(facts_of(trace).subnet.model == nullptr);
}

TEST_CASE_FIXTURE(SmallSubnet, "a node description cannot drive the terminal") {
  nodes[far].name = "a\x1b[2J\nb";
  sweep();
  CHECK(facts_of(trace).subnet.names.at(6) == "a\\x1b[2J\\x0ab");
}

}  // namespace rdmascope::test
