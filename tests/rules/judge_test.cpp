#include "rules/judge.h"

#include <doctest/doctest.h>

#include <sstream>

#include "report/junit/junit_report.h"
#include "report/story.h"
#include "rules/ci/gates.h"
#include "rules/rule.h"
#include "support/made_up_reports.h"
#include "support/trace.h"

namespace rdmascope::test {
namespace {

TEST_CASE("every rule has a check or a gate, and explains only rules that exist") {
  for (const Rule* rule : all_rules()) {
    CAPTURE(rule->id);
    CHECK((rule->check != nullptr) != (rule->gate.check != nullptr));
    CHECK((rule->gate.check != nullptr) == (rule->gate.why_idle != nullptr));
    for (const std::string_view id : rule->explains) CHECK_MESSAGE(find_rule(id), id);
  }
}

/// One stream with no fault.
Facts untroubled_facts() {
  Facts facts;
  facts.totals.frames = facts.totals.rdma_packets = 100;
  facts.streams.push_back({{.src = host_number(1), .dst = host_number(2)}});
  facts.streams[0].response_packets = 1;
  return facts;
}

CaptureReport blind_to(Topics topics, const std::string& policy = "") {
  static Limit limit{10, "things", "More are left out.", 0};
  limit.blinds = topics;
  Facts facts = untroubled_facts();
  facts.limits.push_back({&limit, {7, second}, 1});
  return report_of(std::move(facts), parse_policy(policy));
}

TEST_CASE("a limit makes the rules that it blinds inconclusive, and fails as they would") {
  const CaptureReport report = blind_to(topic::fatal_naks);
  CHECK(is_inconclusive(report, "fatal-nak"));
  CHECK_FALSE(is_inconclusive(report, "pfc-storm"));
  CHECK(report.fails(finding_of(report, "capture-limit"), Severity::error));

  const auto severity = [](const CaptureReport& each) {
    return finding_of(each, "capture-limit").severity;
  };
  CHECK(severity(blind_to(topic::sending_rates)) == Severity::warning);
  CHECK(severity(blind_to(topic::sending_rates, "[rules]\ncnp-ignored = 'error'")) ==
        Severity::error);
  CHECK(severity(blind_to(topic::traffic_in_pauses)) == Severity::error);
  CHECK(severity(blind_to(topic::traffic_in_pauses, "[rules]\npause-ignored = 'off'")) ==
        Severity::warning);
}

TEST_CASE("a blinded run never says that nothing is wrong, even with capture-limit off") {
  REQUIRE_FALSE(report_of(untroubled_facts()).all_clear.empty());
  CaptureReport report = blind_to(topic::congestion, "[rules]\ncapture-limit = 'off'");
  CHECK(report.all_clear.empty());
  CHECK(verdict(report) == "Health is unproven.");
  CHECK(report.checklist.at(3).reason.starts_with("The limit of 10 things"));

  apply_gates(parse_policy("[budgets]\ncnps = 0"), nullptr, report);
  CHECK(is_inconclusive(report, "expectation-unmet"));
  CHECK_FALSE(is_inconclusive(report, "regression"));

  add_finding(report, "missing-cnp", Severity::note);
  std::ostringstream xml;
  write_junit({{report}}, xml);
  CHECK(xml.str().find(R"(name="missing-cnp" time="0"><skipped message="The limit)") !=
        std::string::npos);
}

TEST_CASE("an unread part of the file blinds every rule that ran") {
  Facts facts = untroubled_facts();
  facts.capture.problems.push_back({ReadProblem::Kind::limit, "a block is too long"});
  const CaptureReport report = report_of(std::move(facts));
  CHECK(finding_of(report, "capture-limit").severity == Severity::error);
  for (const char* rule :
       {"packet-loss", "pfc-storm", "link-down", "iwarp-terminate", "nonstandard-port"})
    CHECK_MESSAGE(is_inconclusive(report, rule), rule);
  CHECK_FALSE(is_inconclusive(report, "path-loss"));
}

TEST_CASE("a key follows its incident, whatever its rank, frames and host names") {
  const auto key_of_code = [](const std::vector<std::uint8_t>& codes, const std::string& policy) {
    Facts facts = untroubled_facts();
    for (const std::uint8_t code : codes) {
      FatalNak& nak = facts.transport.fatal_naks.emplace_back();
      nak.requester = host_number(1);
      nak.responder = host_number(2);
      nak.code = code;
      nak.moment = {facts.transport.fatal_naks.size(), second};
    }
    return judge(facts, parse_policy(policy)).findings.back().key;
  };
  CHECK(key_of_code({2}, "") == "fatal-nak/10.0.0.1>10.0.0.2/code=2");
  CHECK(key_of_code({1, 2}, "[hosts]\n'10.0.0.1' = 'gpu01'") == key_of_code({2}, ""));
}

}  // namespace
}  // namespace rdmascope::test
