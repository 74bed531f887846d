// Traffic as a script would make it: even pacing, a constant IP ID and no stated link speed.
#include <doctest/doctest.h>

#include <algorithm>

#include "report/policy_draft.h"
#include "rules/judge.h"
#include "support/fabric/link_frames.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

constexpr Nanos us = microsecond;

/// Host 1 writes to host 2.
struct Script {
  Envelope data;
  Trace trace;
  Nanos now = second;
  std::uint32_t psn = 0;

  void add(Buffer frame) { trace.push_back({now, std::move(frame), link_type_of(data.wire)}); }
  /// Each fourth packet is acknowledged.
  Script& send(int packets, Nanos gap, bool marked = false) {
    for (; packets > 0; --packets, ++psn) {
      now += gap;
      Envelope envelope = data;
      envelope.ecn = marked ? 3 : data.ecn;
      add(build_frame(envelope,
                      {.psn = psn, .size = 1024, .fecn = marked && data.wire == Wire::infiniband}));
      if (psn % 4 == 3)
        add(build_frame(data.reversed(),
                        {.opcode = op::ack, .dest_qp = 0x11, .psn = psn, .msn = psn + 1}));
    }
    return *this;
  }
  Script& cnp() {
    Envelope envelope = data.reversed();
    envelope.dscp = 48;
    envelope.ip_id = trace.size();
    add(build_frame(
        envelope,
        {.opcode = data.wire == Wire::infiniband ? op::infiniband_cnp : op::cnp, .dest_qp = 0x11}));
    return *this;
  }
  Script& pfc(std::uint16_t quanta, Nanos then_wait = 0) {
    add(build_pfc_frame(host_mac(2), 3, quanta));
    now += then_wait;
    return *this;
  }
  RuleIds alarms_under(const char* policy = "") const {
    return alarms(analyze(trace, parse_policy(policy)));
  }
};

bool says(const Finding& finding, const char* words) {
  return finding.summary.find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("marks need a CNP, on RoCE and on native InfiniBand") {
  for (const Wire wire : {Wire::roce_v2, Wire::infiniband}) {
    Script script{{.wire = wire}};
    script.send(40, 50 * us, true);
    CHECK(script.alarms_under() == RuleIds{"missing-cnp"});
    CHECK(script.alarms_under("fabric.congestion_control = 'none'").empty());

    Script answered{{.wire = wire}};
    for (int i = 0; i < 3; ++i) answered.send(20, 50 * us, true).cnp();
    CHECK(answered.alarms_under().empty());
  }
}

TEST_CASE("a receiver that stops sending CNPs is found, and a one-way capture is not judged") {
  Script script;
  for (int i = 0; i < 5; ++i) script.send(2, 50 * us, true).cnp();
  script.send(120, 50 * us, true);
  CHECK(script.alarms_under() == RuleIds{"missing-cnp"});

  std::erase_if(script.trace, [](const Record& record) { return record.bytes.size() < 1024; });
  CHECK(script.alarms_under().empty());
  CHECK(is_inconclusive(analyze(script.trace), "missing-cnp"));
}

TEST_CASE("a sender that halves its rate has reacted, and one that keeps it has not") {
  for (const bool marked : {false, true}) {
    for (const Nanos gap : {10 * us, 20 * us}) {
      Script script;
      script.send(70, 10 * us);
      for (int i = 0; i < 20; ++i) script.cnp().send(5, gap, marked);
      CHECK(script.alarms_under() == (gap == 10 * us ? RuleIds{"cnp-ignored"} : RuleIds{}));
    }
  }
}

TEST_CASE("the cut after a first CNP and the recovery are measured") {
  Script script;
  script.send(70, 2 * us).send(1, 2 * us, true);
  script.now += us;
  script.cnp().now -= us;
  script.send(25, 4 * us).send(20, 2 * us);
  const CongestedFlow flow = facts_of(script.trace).fabric.congested_flows.at(0);
  CHECK(flow.cnp_delay.mean() == us);
  CHECK(flow.measured_cut == doctest::Approx(0.5).epsilon(0.02));
  CHECK(flow.expected_cut == doctest::Approx(0.5));
  CHECK(flow.recovery.mean() >= 100 * us);
  CHECK(flow.recovery.mean() <= 112 * us);
}

TEST_CASE("a new pause replaces the timer, and 0 quanta end it") {
  Script script;
  script.pfc(0xffff, 100 * us).pfc(1000, 100 * us).pfc(0xffff, 50 * us).pfc(0);
  const Pauses pauses = facts_of(script.trace, {.link_speed = 100'000'000'000}).fabric.pauses.at(0);
  CHECK(pauses.stretches == 2);
  CHECK(pauses.longest.duration() == 105'120);
  CHECK(pauses.paused == 155'120);
}

TEST_CASE("only an unbroken pause is a storm") {
  Script unbroken;
  Script broken;
  Script resumes;
  for (int i = 0; i < 400; ++i) {
    unbroken.pfc(0xffff, 300 * us);
    broken.pfc(0xffff, 290 * us).pfc(0, 10 * us);
    resumes.pfc(0, 300 * us);
  }
  CHECK(unbroken.alarms_under() == RuleIds{"pfc-storm"});
  CHECK(unbroken.alarms_under("fabric.link_speed = '400G'").empty());
  CHECK(broken.alarms_under().empty());
  CHECK(resumes.alarms_under().empty());
}

TEST_CASE("packets in flight, and those after the timer has run out, do not ignore a pause") {
  Script obeys;
  Script ignores;
  for (int i = 0; i < 4; ++i) {
    obeys.send(20, 5 * us).pfc(0xffff).send(3, 2 * us).now += 84 * us;
    ignores.send(20, 5 * us).pfc(0xffff).send(20, 5 * us);
  }
  CHECK(obeys.alarms_under().empty());
  CHECK(obeys.alarms_under("fabric.link_speed = '400G'").empty());
  CHECK(ignores.alarms_under() == RuleIds{"pause-ignored"});
}

TEST_CASE("both ends of one link pausing each other prove no deadlock") {
  Script script;
  for (int i = 0; i < 100; ++i)
    script.pfc(0xffff, 150 * us).add(build_pfc_frame(host_mac(1), 3, 0xffff));
  CHECK(script.alarms_under().empty());
  CHECK(is_inconclusive(analyze(script.trace), "pfc-deadlock"));
}

TEST_CASE("a DSCP against the policy names the slip") {
  const std::pair<Envelope, const char*> slips[] = {{{.dscp = 0}, "unset ToS"},
                                                    {{.dscp = 6}, "26 typed as the ToS"},
                                                    {{.dscp = 3}, "Priority 3 seems"},
                                                    {{.dscp = 42}, "ToS 106 seems"},
                                                    {{.dscp = 0, .ecn = 3}, "CE from birth"}};
  for (const auto& slip : slips) {
    Script script{slip.first};
    script.send(40, 5 * us);
    const CaptureReport report = analyze(script.trace, parse_policy("fabric.data_dscp = 26"));
    CHECK(finding_of(report, "priority-mismatch").severity == Severity::error);
    CHECK(says(finding_of(report, "priority-mismatch"), slip.second));
    // Sending every packet as CE is wrong in any class.
    const RuleIds left = slip.first.ecn == 3 ? RuleIds{"priority-mismatch"} : RuleIds{};
    CHECK(script.alarms_under() == left);
    CHECK(script.alarms_under("fabric.data_dscp = 26\n[[exceptions]]\nhosts = "
                              "'10.0.0.0/30'\ndata_dscp = [0, 3, 6, 42]") == left);
  }
}

TEST_CASE("a PCP matters as far as the fabric trusts it") {
  const auto alarms_with = [](std::uint8_t pcp, const std::string& trust) {
    return Script{{.vlan = 5, .pcp = pcp}}
        .send(12, 5 * us)
        .alarms_under(("[fabric]\ndata_dscp = 26\nlossless_priorities = 3\n" + trust).c_str());
  };
  const RuleIds both{"priority-mismatch", "unprotected-priority"};
  CHECK(alarms_with(3, "").empty());
  CHECK(alarms_with(5, "") == both);
  CHECK(alarms_with(5, "trust = 'dscp'").empty());
  CHECK(alarms_with(0, "").empty());
  CHECK(alarms_with(0, "trust = 'pcp'") == both);
}

TEST_CASE("DCBX in either form is held against the traffic and against the other end") {
  for (const bool cee : {false, true}) {
    Script script;
    script.add(
        build_lldp_frame({.sender = host_mac(2), .cee = cee, .pfc = 0x18, .roce_priority = 4}));
    script.send(12, 5 * us);
    CHECK(script.alarms_under() == RuleIds{"priority-mismatch"});
    CHECK(is_inconclusive(analyze(script.trace), "dcbx-mismatch"));

    for (const bool willing : {false, true}) {
      Script link;
      link.add(build_lldp_frame({.sender = host_mac(2), .cee = cee}));
      link.add(
          build_lldp_frame({.sender = host_mac(1), .cee = cee, .willing = willing, .pfc = 0x10}));
      CHECK(link.send(12, 5 * us).alarms_under().contains("dcbx-mismatch") == !willing);
    }
  }
}

TEST_CASE("an LLDP frame cut anywhere gives only what it holds whole") {
  for (const bool cee : {false, true}) {
    const Buffer frame = build_lldp_frame({.sender = 1, .system_name = "leaf", .cee = cee});
    const Dcbx whole = read_dcbx(Bytes{frame}.subspan(14));
    CHECK(whole.system_name == "leaf");
    CHECK(whole.ets.value_or(DcbxEts{}).class_of_priority ==
          std::array<std::uint8_t, 8>{0, 0, 0, 1});
    CHECK(whole.ets.value_or(DcbxEts{}).percent_of_class == std::array<std::uint8_t, 8>{40, 60});
    for (auto end = frame.begin() + 14; end != frame.end(); ++end) {
      const Dcbx part = read_dcbx(Buffer(frame.begin() + 14, end));
      if (part.pfc) CHECK(part.pfc->enabled == 8);
    }
  }
}

TEST_CASE("a drafted policy passes its own capture and fails one in another class") {
  Script good{{.vlan = 5, .pcp = 3}};
  good.add(build_lldp_frame({.sender = host_mac(2)}));
  good.send(12, 5 * us).cnp();
  const Facts facts = facts_of(good.trace);
  const std::string draft = draft_policy("good\n.pcap", facts, judge(facts, {}), {});
  const ClassPlan plan = parse_policy(draft).plan;
  CHECK(plan.data_dscp == CodeSet{26});
  CHECK(plan.cnp_dscp == CodeSet{48});
  CHECK(plan.lossless_priorities == CodeSet{3});
  CHECK(good.alarms_under(draft.c_str()).empty());
  CHECK(Script{{.dscp = 0}}
            .send(12, 5 * us)
            .alarms_under(draft.c_str())
            .contains("priority-mismatch"));
}

}  // namespace rdmascope::test
