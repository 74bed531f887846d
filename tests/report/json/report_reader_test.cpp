#include "report/json/report_reader.h"

#include <doctest/doctest.h>

#include <sstream>

#include "base/error.h"
#include "report/html/html_report.h"
#include "report/json/json_report.h"
#include "report/junit/junit_report.h"
#include "report/markdown/markdown_report.h"
#include "report/text/text_report.h"
#include "support/made_up_reports.h"

namespace rdmascope::test {
namespace {

std::string json_of(const Report& report) {
  std::ostringstream out;
  write_json(report, out);
  return out.str();
}

Report read_back(const std::string& text) {
  std::istringstream in{text};
  return parse_report(in, "r.json");
}

std::string refusal_of(const std::string& text) {
  try {
    read_back(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

Report small_report() {
  CaptureReport capture = quiet_capture(100, 1);
  capture.streams[0].src_qp = 17;
  capture.streams[0].time_spent.timeout = 67'108'864;
  add_finding(capture, "packet-loss", Severity::warning, 0, 123'456'789).counters = {
      Counter::at(CounterId::pauses_received, "gpu01", 3),
      Counter::at(CounterId::adaptive_resends, "gpu01").instead()};
  add_finding(capture, "ack-timeout", Severity::warning).caused_by = {0};
  capture.findings[0].key = "first";
  capture.findings[1].key = "second";
  capture.excused[1] = {Excuse::Kind::waiver, "known"};
  capture.names.names[host_number(1)] = "gpu01";
  capture.inconclusive = {{"missing-cnp", "One direction."}};
  capture.checklist = {{"ecn", "ECN is on", Check::Result::fail, "Not-ECT"}};
  capture.tables = {{"Classes", {"DSCP"}, {{"26"}}}};
  capture.details["future"] = {{"streams", {1, 2}}};
  return {{capture, {.path = "gone.pcap", .error = "gone.pcap: no such file"}}};
}

TEST_CASE("a report that is read back is written the same, with a byte-order mark too") {
  const std::string text = json_of(small_report());
  CHECK(json_of(read_back(text)) == text);
  CHECK(json_of(read_back("\xef\xbb\xbf" + text)) == text);
}

TEST_CASE("a path that is not UTF-8 still gives valid JSON") {
  CHECK(Json::accept(json_of({{{.path = "caf\xe9.pcap", .error = "caf\xe9.pcap: \x01"}}})));
}

TEST_CASE("what is not a report is refused with the place and the cause") {
  CHECK(refusal_of("") == "r.json: is empty");
  CHECK(refusal_of("{\n\"schema\": 1,").find("line 2") != std::string::npos);
  CHECK(refusal_of("[1]").find("not a report") != std::string::npos);
  CHECK(refusal_of(R"({"schema": 2, "captures": []})") ==
        "r.json: has schema 2, and this version reads schema 1");
  CHECK(refusal_of(std::string(100'000, '[')) == "r.json: nests too deeply to be a report");
  Json report = Json::parse(json_of(small_report()));
  report["captures"][0]["findings"][1]["caused_by"][0] = 9;
  CHECK(refusal_of(report.dump()) ==
        "r.json: captures[0].findings[1].caused_by[0] names a finding that is not there");
}

TEST_CASE("a wrong value anywhere is refused, or can be written in every format") {
  const Json whole = Json::parse(json_of(small_report()));
  const Json wrong_values[] = {-1e300, 1, "\x1b[2J", Json::array({Json::object()})};
  const Json leaves = whole.flatten();
  std::size_t turn = 0;
  std::size_t accepted = 0;
  for (const auto& leaf : leaves.items()) {
    Json damaged = whole;
    damaged[Json::json_pointer{leaf.key()}] = wrong_values[turn++ % std::size(wrong_values)];
    try {
      const Report report = read_back(damaged.dump());
      std::ostringstream out;
      write_text(report, {.verbose = true}, out);
      write_markdown(report, out);
      write_junit(report, out);
      write_html(report, out);
      CHECK_MESSAGE(out.str().find('\x1b') == std::string::npos, leaf.key());
      ++accepted;
    } catch (const InputError& error) {
      CHECK(std::string_view{error.what()}.starts_with("r.json: "));
    }
  }
  CHECK(accepted > 20);
}

}  // namespace
}  // namespace rdmascope::test
