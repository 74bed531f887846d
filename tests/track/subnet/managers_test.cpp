#include <doctest/doctest.h>

#include "model/subnet/subnet_model.h"
#include "small_subnet.h"

namespace rdmascope::test {

namespace {

void answer_sm_info(SmallSubnet& subnet, SmallSubnet::Id id, std::uint8_t state) {
  Buffer data(64);
  poke(data, 0, SmallSubnet::guid_of(id) + 1, 8);
  data[20] = state;
  subnet.exchange(id, 1, 0x20, 0, data);
}

void report_symbol_errors(SmallSubnet& subnet, std::uint16_t count, std::uint8_t link_downs = 0) {
  Buffer mad = build_mad(0x04, 0x81, 0x12, 0, subnet.now);
  mad[65] = 7;
  poke(mad, 68, count, 2);
  mad[71] = link_downs;
  subnet.send(2, 1, mad);
}

}  // namespace

TEST_CASE_FIXTURE(SmallSubnet, "sweeps must stop for several periods before the manager is lost") {
  run();
  wait(30 * second);
  write(near, far, 1);
  CHECK(alarms(report()).empty());
  wait(10 * second);
  write(near, far, 2);
  CHECK(finding_of(report(), "sm-lost").evidence["replaced"] == false);
  light_sweep();
  CHECK(says(finding_of(report(), "sm-lost"), "was back after"));
}

TEST_CASE_FIXTURE(SmallSubnet, "a manager that never showed a rhythm may be quiet") {
  sweep();
  wait(600 * second);
  write(near, far, 1);
  CHECK(alarms(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "a pause in the capture itself is not the manager's") {
  run();
  wait(600 * second);
  idle(2);
  CHECK(alarms(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "a standby that stops answering is not a lost master") {
  run();
  answer_sm_info(*this, far, 2);
  for (int i = 0; i < 5; ++i) {
    wait(second);
    exchange(far, 1, 0x20, 0, {});
  }
  CHECK(alarms(report()).empty());
}

TEST_CASE_FIXTURE(SmallSubnet, "a master that stops answering polls or traps is lost") {
  discover();
  SUBCASE("polls") {
    answer_sm_info(*this, far, 3);
    for (int i = 0; i < 3; ++i) {
      CHECK(alarms(report()).empty());
      wait(second);
      exchange(far, 1, 0x20, 0, {});
    }
  }
  SUBCASE("traps") {
    for (int i = 0; i < 3; ++i) {
      wait(second);
      link_trap(leaf1, false);
    }
  }
  CHECK(alarms(report()) == RuleIds{"sm-lost"});
}

TEST_CASE_FIXTURE(SmallSubnet, "a port that names a new master shows a handover") {
  run();
  nodes[near].ports[1].sm_lid = lid_of(far);
  read_port(near, 1);
  CHECK(finding_of(report(), "sm-handover").evidence["to"]["lid"] == 6);
}

TEST_CASE_FIXTURE(SmallSubnet, "port errors warn when they rise or are of unknown age") {
  const auto severity = [&] { return finding_of(report(), "port-errors").severity; };
  report_symbol_errors(*this, 0);
  CHECK(rules_fired(report()).empty());
  trace.clear();
  SUBCASE("old link failures") {
    report_symbol_errors(*this, 0, 2);
    CHECK(severity() == Severity::note);
  }
  SUBCASE("symbol errors") {
    report_symbol_errors(*this, 50);
    CHECK(severity() == Severity::warning);
    wait(60 * second);
    report_symbol_errors(*this, 50);
    CHECK(severity() == Severity::note);
    report_symbol_errors(*this, 0);
    report_symbol_errors(*this, 3);
    CHECK(severity() == Severity::warning);
    CHECK(finding_of(report(), "port-errors").evidence["SymbolErrorCounter"]["rise"] == 3);
  }
}

TEST_CASE_FIXTURE(SmallSubnet, "traps report bad P_Keys and failing ports") {
  run();
  trap(far, 257, from_hex("0000 0007 0006 00008002"));
  trap(leaf1, 129, from_hex("0000 0002 07"));
  const CaptureReport result = report();
  CHECK(finding_of(result, "pkey-mismatch").evidence["pkey"] == 0x8002);
  CHECK(finding_of(result, "pkey-mismatch").subject == "near (lid:7) → far (lid:6)");
  CHECK(finding_of(result, "port-errors").subject == "leaf1 (LID 2) port 7");
}

TEST_CASE_FIXTURE(SmallSubnet, "busy service levels that share a lane are a note") {
  run();
  const auto traffic = [&](std::uint8_t second_lane) {
    for (std::uint32_t psn = 1; psn <= 12; ++psn) {
      write(near, far, psn, true, 0, 0);
      write(near, far, 5000 + psn, true, 3, second_lane);
    }
  };
  SUBCASE("on the captured link") {
    traffic(0);
    CHECK(finding_of(report(), "shared-vl").evidence["service_levels"] == Json::array({0, 3}));
  }
  SUBCASE("by a table further on") {
    traffic(1);
    exchange(leaf1, 1, 0x17, 0x0208, from_hex("0001 0000 0000 0000"));
    CHECK_FALSE(rules_fired(report()).contains("shared-vl"));
    exchange(leaf1, 1, 0x17, 0x0207, from_hex("2012 0000 0000 0000"));
    CHECK(says(finding_of(report(), "shared-vl"), "VL 2 on leaf1 (LID 2) port 7"));
  }
}

}  // namespace rdmascope::test
