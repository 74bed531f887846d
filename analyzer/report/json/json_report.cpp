#include "report/json/json_report.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/hosts/host_rows.h"
#include "report/json/stream_rows.h"
#include "report/ranking.h"
#include "report/story.h"
#include "rules/rule.h"
#include "version.h"

namespace rdmascope {
namespace {

/// Writes the members of a capture's entry, one a line, and the items of its lists likewise.
class EntryWriter {
 public:
  explicit EntryWriter(std::ostream& out) : out_{out} {}

  std::ostream& key(const std::string& name) {
    return out_ << std::exchange(separator_, ",\n   ") << json_text(name) << ": ";
  }
  void member(const std::string& name, const Json& value) { key(name) << json_text(value); }

  template <typename Items, typename ToJson>
  void list(const std::string& name, const Items& items, ToJson to_json) {
    key(name) << '[';
    const char* separator = "\n    ";
    for (const auto& item : items) {
      out_ << std::exchange(separator, ",\n    ") << json_text(to_json(item));
    }
    out_ << ']';
  }

 private:
  std::ostream& out_;
  const char* separator_ = "";
};

/// Sorted.
std::vector<std::string_view> own_rule_ids() {
  std::vector<std::string_view> ids;
  ids.reserve(all_rules().size());
  for (const Rule* rule : all_rules()) ids.push_back(rule->id);
  return ids;
}

/// What a later comparison or merge needs in order to know what was judged.
void write_coverage(const CaptureReport& capture, EntryWriter& entry) {
  static const std::vector<std::string_view> own = own_rule_ids();
  if (capture.first_release) {
    entry.member("first_release", true);
  } else if (const auto& known = capture.rules_known;
             known && !std::equal(known->begin(), known->end(), own.begin(), own.end())) {
    entry.member("rules", *known);
  }
  if (!capture.rules_off.empty()) entry.member("rules_off", capture.rules_off);
  if (capture.partly_read) entry.member("partly_read", true);
}

void write_entry(const CaptureReport& capture, std::ostream& out) {
  EntryWriter entry{out};
  entry.member("path", capture.path);
  if (!capture.source.empty()) entry.member("source", capture.source);
  if (!capture.error.empty()) return entry.member("error", capture.error);

  const Span& span = capture.span;
  entry.member("start_time", span.empty() ? Json{} : Json(utc_time(span.first.time)));
  entry.member("start_time_ns", span.first.time);
  entry.member("duration_s", to_seconds(span.duration()));
  entry.member("first_frame", span.first.frame);
  entry.member("last_frame", span.last.frame);
  entry.member("verdict", verdict(capture));
  entry.member("health", health_name(capture.health()));
  entry.list("health_reasons", capture.health_reasons, [](const HealthReason& reason) {
    return Json{{"health", health_name(reason.health)}, {"reason", reason.text}};
  });
  entry.list("overview", capture.overview, [](const std::string& line) { return Json(line); });
  entry.member("all_clear", capture.all_clear.empty() ? Json{} : Json(capture.all_clear));
  Json totals;
  for (const TotalsKey& key : totals_keys)
    totals[std::string{key.name}] = capture.totals.*key.member;
  entry.member("totals", totals);
  entry.list("findings", capture.findings,
             [&](const Finding& finding) { return finding_json(capture, finding); });
  entry.list("inconclusive", capture.inconclusive, [](const Inconclusive& check) {
    return Json{{"rule", check.rule}, {"reason", check.reason}, {"capped", check.capped}};
  });
  entry.list("checklist", capture.checklist, [](const Check& check) {
    return Json{{"id", check.id},
                {"title", check.title},
                {"result", check_result_names[static_cast<int>(check.result)]},
                {"reason", check.reason}};
  });
  Json names = Json::object();
  for (const auto& [address, name] : capture.names.names) {
    // Addresses are unique, and looking each up first would take quadratic time.
    names.get_ref<Json::object_t&>().emplace_back(address.text(), name);
  }
  entry.member("host_names", names);
  entry.list("hosts", capture.hosts,
             [&](const HostTraffic& host) { return host_json(capture, host); });
  write_streams_json(capture.streams, span.first.time, entry.key("streams"));
  entry.list("tables", capture.tables, table_json);
  for (const auto& detail : capture.details.items()) entry.member(detail.key(), detail.value());
  write_coverage(capture, entry);
  if (capture.expectations_checked) entry.member("expectations_checked", true);
  if (capture.baseline_path) entry.member("baseline_path", *capture.baseline_path);
  if (!capture.missing_captures.empty()) entry.member("missing_captures", capture.missing_captures);
  for (const auto& [key, write] : capture.streamed_details) write(entry.key(key));
}

Json culprit_json(const Culprit& culprit) {
  Json hosts = Json::array();
  for (const Address& host : culprit.hosts) hosts.push_back(host.text());
  return {{"where", culprit_place_names[static_cast<std::size_t>(culprit.where)]},
          {"hosts", std::move(hosts)}};
}

Json counter_json(const Counter& counter) {
  Json json{{"name", counter.name}, {"host", counter.host}};
  if (counter.id) json["id"] = kind_of(*counter.id).key;
  if (counter.address) json["address"] = counter.address->text();
  if (counter.priority) json["priority"] = *counter.priority;
  if (counter.alternative) json["alternative"] = true;
  if (const auto& check = counter.check) {
    json["observed"] = check->observed ? Json(*check->observed) : Json{};
    json["agrees"] = check->agrees ? Json(*check->agrees) : Json{};
    if (check->at_least) json["at_least"] = true;
    if (!check->read_as.empty()) json["read_as"] = check->read_as;
  }
  for (std::size_t driver = 0; driver < counter_drivers.size(); ++driver) {
    if (std::string name = counter.name_in(driver); !name.empty())
      json["names"][std::string{counter_drivers[driver]}] = std::move(name);
  }
  return json;
}

Json ranking_json(const Ranking& ranking) {
  Json json{{"causes", Json::array()}, {"hosts", Json::array()}};
  for (const RankedCause& cause : ranking.causes) {
    json["causes"].push_back({{"rule", cause.rule},
                              {"severity", severity_name(cause.severity)},
                              {"captures", cause.captures.size()},
                              {"findings", cause.findings},
                              {"hosts", cause.hosts.size()},
                              {"time_lost_s", to_seconds(cause.time_lost)}});
  }
  for (const RankedHost& host : ranking.hosts) {
    json["hosts"].push_back({{"host", host.address.text()},
                             {"name", host.name.empty() ? Json{} : Json(host.name)},
                             {"blamed", host.blamed},
                             {"errors", host.errors},
                             {"warnings", host.warnings},
                             {"captures", host.captures.size()},
                             {"peers", host.peers.size()},
                             {"time_lost_s", to_seconds(host.time_lost)},
                             {"rules", host.rules}});
  }
  return json;
}

}  // namespace

std::string json_text(const Json& value) {
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  // JSON allows U+0080 to U+009F as they are, but a terminal obeys them.
  for (auto at = text.find('\xc2'); at != std::string::npos; at = text.find('\xc2', at + 1)) {
    if (const auto code = static_cast<unsigned char>(text[at + 1]); code < 0xa0)
      text.replace(at, 2, fmt::format("\\u{:04x}", code));
  }
  return text;
}

Json table_json(const Table& table) {
  return {{"title", table.title},
          {"essential", table.essential},
          {"columns", table.columns},
          {"rows", table.rows}};
}

Json finding_json(const CaptureReport& capture, const Finding& finding) {
  const auto time_of = [&](Moment moment) {
    return finding.span.empty() ? Json{} : Json(to_seconds(moment.time - capture.span.first.time));
  };
  Json episodes = Json::array();
  for (const Span& span : finding.episodes.spans()) {
    episodes.push_back({{"first_frame", span.first.frame},
                        {"last_frame", span.last.frame},
                        {"first_time_s", time_of(span.first)},
                        {"last_time_s", time_of(span.last)}});
  }
  Json json{{"id", finding.id},
            {"key", finding.key},
            {"rule", finding.rule},
            {"severity", severity_name(finding.severity)},
            {"confidence", finding.confidence == Confidence::high ? "high" : "medium"},
            {"subject", finding.subject},
            {"summary", finding.summary},
            {"advice", finding.advice},
            {"counters", Json::array()},
            {"streams", finding.streams},
            {"hosts", Json::array()},
            {"priority", finding.priority ? Json(*finding.priority) : Json{}},
            {"first_frame", finding.span.first.frame},
            {"last_frame", finding.span.last.frame},
            {"first_time_s", time_of(finding.span.first)},
            {"last_time_s", time_of(finding.span.last)},
            {"episodes", episodes},
            {"frames", finding.frames},
            {"filter", finding.filter},
            {"time_lost_s", to_seconds(finding.time_lost)},
            {"evidence", finding.evidence},
            {"caused_by", finding.caused_by},
            {"culprit", finding.culprit ? culprit_json(*finding.culprit) : Json{}}};
  for (const Counter& counter : finding.counters) json["counters"].push_back(counter_json(counter));
  for (const Address& host : finding.hosts) json["hosts"].push_back(host.text());
  if (!finding.blame.empty()) json["blame"] = finding.blame;
  if (!finding.variant.empty()) json["variant"] = finding.variant;
  for (const FindingCase& one : finding.folded_cases) {
    Json hosts = Json::array();
    for (const Address& host : one.hosts) hosts.push_back(host.text());
    json["cases"].push_back({{"hosts", std::move(hosts)}, {"variant", one.variant}});
  }
  if (const Excuse* excuse = capture.excuse(finding)) {
    json["accepted"] = {{"by", excuse->kind == Excuse::Kind::waiver ? "waiver" : "baseline"},
                        {"reason", excuse->reason}};
  }
  return json;
}

void write_json(const Report& report, std::ostream& out) {
  out << R"({"schema": )" << report_schema_version << R"(, "version": ")" << version
      << "\",\n \"rules\": " << json_text(own_rule_ids()) << ",\n \"captures\": [";
  const char* separator = "\n  {";
  for (const CaptureReport& capture : report.captures) {
    out << std::exchange(separator, ",\n  {");
    write_entry(capture, out);
    out << '}';
  }
  out << "],\n \"ranking\": " << json_text(ranking_json(rank_trouble(report))) << "}\n";
}

}  // namespace rdmascope
