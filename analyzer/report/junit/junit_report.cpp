#include "report/junit/junit_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/story.h"
#include "report/text/text_report.h"
#include "report/xml_text.h"
#include "rules/ci/coverage.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

struct CaseCounts {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skipped = 0;

  std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests, failures,
                       errors, skipped);
  }
};

/// A merged report may name rules of another version.
std::set<std::string> rules_to_list(const CaptureReport& capture) {
  std::set<std::string> ids;
  for (const Rule* rule : all_rules()) ids.emplace(rule->id);
  for (const Finding& finding : capture.findings) ids.insert(finding.rule);
  for (const Inconclusive& check : capture.inconclusive) ids.insert(check.rule);
  return ids;
}

std::string outcome_of(const Report& report, const CaptureReport& capture, const std::string& rule,
                       CaseCounts& tally) {
  const Finding* failing = nullptr;
  std::string story;
  for (const Finding& finding : capture.findings) {
    if (finding.rule != rule) continue;
    if (failing == nullptr && capture.fails(finding, report.fail_on)) failing = &finding;
    story += (story.empty() ? "" : "\n") + finding_text(capture, finding);
  }
  if (failing != nullptr) {
    ++tally.failures;
    return fmt::format(R"(<failure type="{}" message="{}">{}</failure>)",
                       severity_name(failing->severity), xml_escaped(failing->summary),
                       xml_escaped(story));
  }
  std::string output =
      story.empty() ? "" : fmt::format("<system-out>{}</system-out>", xml_escaped(story));
  // A rule that found something minor has still not passed, if a limit hid the rest from it.
  const bool capped =
      std::any_of(capture.inconclusive.begin(), capture.inconclusive.end(),
                  [&](const Inconclusive& check) { return check.capped && check.rule == rule; });
  const std::string reason = story.empty() || capped ? why_unchecked(report, capture, rule) : "";
  if (reason.empty()) return output;
  ++tally.skipped;
  return fmt::format(R"(<skipped message="{}"/>{})", xml_escaped(reason), output);
}

/// Jenkins takes all before the last dot for a package, and would call every capture "pcap".
std::string class_name(std::string label) {
  std::replace(label.begin(), label.end(), '.', '_');
  return "rdmascope." + xml_escaped(label);
}

std::string cases_of(const Report& report, const CaptureReport& capture, CaseCounts& tally) {
  const std::string name = class_name(capture_label(capture));
  std::string cases;
  const auto add_case = [&](const std::string& rule, const std::string& outcome) {
    ++tally.tests;
    cases +=
        fmt::format(R"(    <testcase classname="{}" name="{}" time="0")", name, xml_escaped(rule));
    cases += outcome.empty() ? "/>\n" : fmt::format(">{}</testcase>\n", outcome);
  };
  if (capture.error.empty()) {
    for (const std::string& rule : rules_to_list(capture))
      add_case(rule, outcome_of(report, capture, rule, tally));
  } else {
    ++tally.errors;
    add_case("readable", fmt::format(R"(<error type="unreadable" message="{}"/>)",
                                     xml_escaped(printable(capture.error))));
  }
  return cases;
}

/// The verdict and its grounds, which no single rule's case carries.
std::string suite_properties(const CaptureReport& capture) {
  if (!capture.error.empty()) return {};
  std::vector<std::string> lines = verdict_grounds(capture);
  lines.insert(lines.begin(), verdict(capture));
  return fmt::format(R"(    <properties><property name="health" value="{}"/>)"
                     R"(<property name="verdict" value="{}"/></properties>)"
                     "\n",
                     health_name(capture.health()),
                     xml_escaped(fmt::to_string(fmt::join(lines, " "))));
}

}  // namespace

void write_junit(const Report& report, std::ostream& out) {
  CaseCounts all;
  std::string suites;
  const auto add_suite = [&](const std::string& name, const CaseCounts& tally,
                             const std::string& cases) {
    suites += fmt::format("  <testsuite name=\"{}\" {} time=\"0\">\n{}  </testsuite>\n", name,
                          tally.attributes(), cases);
    all = {all.tests + tally.tests, all.failures + tally.failures, all.errors + tally.errors,
           all.skipped + tally.skipped};
  };
  for (const CaptureReport& capture : report.captures) {
    CaseCounts tally;
    const std::string cases = suite_properties(capture) + cases_of(report, capture, tally);
    add_suite(xml_escaped(capture_label(capture)), tally, cases);
  }
  for (const std::string& path : missing_captures(report)) {
    const std::string name = xml_escaped(printable(path));
    add_suite(
        name, {.tests = 1, .skipped = 1},
        fmt::format(R"(    <testcase classname="{}" name="present" time="0">)"
                    R"(<skipped message="The baseline has this capture, and this run does not."/>)"
                    "</testcase>\n",
                    class_name(printable(path))));
  }
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rdmascope\" "
      << all.attributes() << ">\n"
      << suites << "</testsuites>\n";
}

}  // namespace rdmascope
