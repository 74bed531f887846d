#include "report/json/report_reader.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/error.h"
#include "base/text.h"
#include "report/hosts/host_rows.h"
#include "report/json/json_place.h"
#include "report/json/json_report.h"
#include "report/json/stream_columns.h"
#include "rules/health.h"
#include "rules/keys.h"

namespace rdmascope {
namespace {

constexpr int most_json_depth = 32;

using RuleIdSet = std::set<std::string, std::less<>>;

/// The first release did not list its rules in its reports. Later ones do, so this never grows.
void mark_as_first_release(CaptureReport& capture) {
  // clang-format off
  static const auto ids = std::make_shared<const RuleIdSet>(RuleIdSet{
      "ack-timeout", "bad-crc", "capture-damaged", "capture-drops", "capture-duplicates",
      "capture-limit", "capture-one-way", "cnp-ignored", "cnp-priority", "connection-failed",
      "dcbx-mismatch", "duplicate-lid", "ecn-disabled", "expectation-unmet", "fatal-nak",
      "global-pause", "invalid-lid", "iwarp-protocol", "iwarp-tcp-stall", "iwarp-terminate",
      "link-down", "low-path-entropy", "malformed-packet", "missing-cnp", "mtu-mismatch",
      "no-rdma-traffic", "no-response", "nonstandard-port", "outage", "packet-loss",
      "path-ecn-cleared", "path-loss", "path-remark", "pause-ignored", "pause-without-ecn",
      "pfc-deadlock", "pfc-storm", "pkey-mismatch", "port-errors", "priority-mismatch",
      "receiver-not-ready", "regression", "reordering", "reroute", "retransmission-storm",
      "routing-loop", "shared-priority", "shared-vl", "sm-handover", "sm-lost",
      "unprotected-priority", "unreachable-lid"});
  // clang-format on
  capture.first_release = true;
  capture.rules_known = ids;
}

/// Null if the list is absent.
std::shared_ptr<const RuleIdSet> read_rule_ids(const JsonPlace& list) {
  if (list.absent()) return nullptr;
  const std::vector<std::string> ids = list.texts();
  return std::make_shared<const RuleIdSet>(ids.begin(), ids.end());
}

/// Any other key of an entry is one of its details.
constexpr std::string_view entry_keys[] = {
    "path",          "source",           "error",
    "start_time",    "start_time_ns",    "duration_s",
    "first_frame",   "last_frame",       "verdict",
    "health",        "health_reasons",   "overview",
    "all_clear",     "totals",           "findings",
    "inconclusive",  "checklist",        "host_names",
    "streams",       "tables",           "expectations_checked",
    "baseline_path", "missing_captures", "first_release",
    "rules",         "rules_off",        "partly_read",
    "hosts"};

template <std::unsigned_integral Number>
void read_column(const JsonPlace& place, Number& number) {
  number = place.number<Number>();
}
void read_column(const JsonPlace& place, bool& flag) { flag = place.flag(); }
void read_column(const JsonPlace&, double /*computed*/) {}
void read_column(const JsonPlace& place, Address& address) { address = place.address(); }
void read_column(const JsonPlace& place, InSeconds<Nanos> value) { value.time = place.seconds(); }
void read_column(const JsonPlace& place, std::optional<std::uint32_t>& number) {
  if (!place.absent()) number = place.number<std::uint32_t>();
}
void read_column(const JsonPlace& place, Carrier& carrier) {
  carrier = static_cast<Carrier>(place.choice(carrier_keys));
}

template <typename Enum>
Enum read_enum(const JsonPlace& place, Enum last, std::string_view (*name_of_value)(Enum)) {
  std::vector<std::string_view> names;
  for (int value = 0; value <= static_cast<int>(last); ++value)
    names.push_back(name_of_value(static_cast<Enum>(value)));
  return static_cast<Enum>(place.choice(names));
}
void read_column(const JsonPlace& place, Transport& transport) {
  transport = read_enum(place, Transport::iwarp, transport_name);
}
void read_column(const JsonPlace& place, Pairing& pairing) {
  pairing = read_enum(place, Pairing::unpaired, pairing_name);
}

void check_id(const JsonPlace& item, std::size_t index) {
  if (item["id"].number<std::size_t>() != index) {
    item["id"].refuse(fmt::format("should be {}, its place in the list", index));
  }
}

Nanos time_after(Nanos start, Nanos offset) {
  return std::clamp<Nanos>(start + offset, 0, latest_time);
}

template <typename Id = std::uint32_t>
std::vector<Id> read_ids(const JsonPlace& list, std::size_t count, std::string_view noun) {
  std::vector<Id> ids;
  for (const JsonPlace& item : list.items()) {
    ids.push_back(item.number<Id>());
    if (ids.back() >= count) item.refuse(fmt::format("names a {} that is not there", noun));
  }
  return ids;
}

double read_real(const JsonPlace& place) {
  return place.json().is_number() ? place.json().get<double>() : 0;
}

Span read_span(const JsonPlace& place, const CaptureReport& capture) {
  const Nanos start = capture.span.first.time;
  return {{place["first_frame"].number<FrameNumber>(),
           time_after(start, place["first_time_s"].seconds())},
          {place["last_frame"].number<FrameNumber>(),
           time_after(start, place["last_time_s"].seconds())}};
}

Counter read_counter(const JsonPlace& place) {
  Counter counter{.id = counter_with_key(place["id"].text()),
                  .name = place["name"].text(),
                  .host = place["host"].text(),
                  .alternative = place["alternative"].flag()};
  if (!place["address"].absent()) counter.address = place["address"].address();
  if (!place["priority"].absent()) counter.priority = place["priority"].number<std::uint8_t>();
  if (place.json().contains("observed")) {
    CounterCheck& check = counter.check.emplace();
    if (!place["observed"].absent()) check.observed = place["observed"].number<std::uint64_t>();
    if (!place["agrees"].absent()) check.agrees = place["agrees"].flag();
    check.at_least = place["at_least"].flag();
    check.read_as = place["read_as"].text();
  }
  return counter;
}

Culprit read_culprit(const JsonPlace& place) {
  Culprit culprit;
  culprit.where =
      static_cast<Culprit::Where>(place["where"].required().choice(culprit_place_names));
  const JsonPlace hosts = place["hosts"];
  for (const JsonPlace& host : hosts.items()) culprit.hosts.push_back(host.address());
  return culprit;
}

void read_finding(const JsonPlace& place, std::size_t finding_count, CaptureReport& capture) {
  constexpr std::string_view confidences[] = {"high", "medium"};
  constexpr std::string_view excuses[] = {"waiver", "baseline"};
  check_id(place, capture.findings.size());
  Finding finding;
  finding.id = static_cast<std::uint32_t>(capture.findings.size());
  finding.key = place["key"].text();
  finding.variant = place["variant"].text();
  finding.rule = place["rule"].required().text();
  finding.severity = static_cast<Severity>(
      1 + place["severity"].required().choice(std::span{severity_names}.subspan(1)));
  finding.confidence = static_cast<Confidence>(place["confidence"].choice(confidences));
  finding.subject = place["subject"].text();
  finding.summary = place["summary"].text();
  finding.advice = place["advice"].text();
  finding.blame = place["blame"].text();
  finding.filter = place["filter"].text();
  const JsonPlace counters = place["counters"];
  for (const JsonPlace& counter : counters.items())
    finding.counters.push_back(read_counter(counter));
  const JsonPlace hosts = place["hosts"];
  for (const JsonPlace& host : hosts.items()) finding.hosts.push_back(host.address());
  finding.streams = read_ids(place["streams"], no_stream, "stream");
  for (const StreamId id : finding.streams) {
    if (capture.streams.find(id) == nullptr)
      place["streams"].refuse("names a stream that is not there");
  }
  finding.frames = read_ids<FrameNumber>(place["frames"], SIZE_MAX, "frame");
  finding.caused_by = read_ids(place["caused_by"], finding_count, "finding");
  if (!place["culprit"].absent()) finding.culprit = read_culprit(place["culprit"]);
  if (!place["priority"].absent()) finding.priority = place["priority"].number<std::uint8_t>();
  const JsonPlace episodes = place["episodes"];
  for (const JsonPlace& episode : episodes.items())
    finding.episodes.add(read_span(episode, capture));
  finding.span = read_span(place, capture);
  finding.time_lost = place["time_lost_s"].seconds();
  const JsonPlace evidence = place["evidence"];
  finding.evidence = evidence.object();
  finding.folded = finding.evidence.contains("folded_findings");
  const JsonPlace cases = place["cases"];
  for (const JsonPlace& one : cases.items()) {
    FindingCase& into = finding.folded_cases.emplace_back();
    into.variant = one["variant"].text();
    const JsonPlace own_hosts = one["hosts"];
    for (const JsonPlace& host : own_hosts.items()) into.hosts.push_back(host.address());
  }
  if (finding.evidence.contains("measure")) {
    finding.variant = evidence["kind"].text() + "=" + evidence["measure"].text();
    finding.breach = Breach{read_real(evidence["value"]), read_real(evidence["limit"])};
  }
  if (const JsonPlace accepted = place["accepted"]; !accepted.absent()) {
    capture.excused[finding.id] = {static_cast<Excuse::Kind>(accepted["by"].choice(excuses)),
                                   accepted["reason"].text()};
  }
  capture.findings.push_back(std::move(finding));
}

void read_sections(const JsonPlace& entry, CaptureReport& capture) {
  capture.overview = entry["overview"].texts();
  capture.all_clear = entry["all_clear"].text();
  const JsonPlace inconclusive = entry["inconclusive"];
  for (const JsonPlace& check : inconclusive.items())
    capture.inconclusive.push_back(
        {check["rule"].text(), check["reason"].text(), check["capped"].flag()});
  const JsonPlace checklist = entry["checklist"];
  for (const JsonPlace& check : checklist.items()) {
    const auto result =
        static_cast<Check::Result>(check["result"].required().choice(check_result_names));
    capture.checklist.push_back(
        {check["id"].text(), check["title"].text(), result, check["reason"].text()});
  }
  const JsonPlace tables = entry["tables"];
  for (const JsonPlace& place : tables.items()) {
    Table table{place["title"].text(), place["columns"].texts(), {}, place["essential"].flag()};
    const JsonPlace rows = place["rows"];
    for (const JsonPlace& row : rows.items()) table.rows.push_back(row.texts());
    capture.tables.push_back(std::move(table));
  }
  const JsonPlace hosts = entry["hosts"];
  for (const JsonPlace& host : hosts.items()) read_host(host, capture);
  const JsonPlace names = entry["host_names"];
  for (const auto& member : names.object().items()) {
    const auto address = Address::parse(member.key());
    if (!address || !member.value().is_string()) names.refuse("should map addresses to names");
    capture.names.names[*address] = printable(member.value().get<std::string>());
  }
  for (const auto& member : entry.object().items()) {
    if (std::count(std::begin(entry_keys), std::end(entry_keys), member.key()) == 0) {
      capture.details[member.key()] = member.value();
    }
  }
}

/// What the gates need in order to judge a report again.
void read_gate_inputs(const JsonPlace& entry, CaptureReport& capture) {
  capture.traces_path = !entry["trace"].absent();
  capture.partly_read = entry["partly_read"].flag();
  capture.rules_off = entry["rules_off"].texts();
  capture.rules_known = read_rule_ids(entry["rules"]);
  if (entry["first_release"].flag()) mark_as_first_release(capture);
  capture.expectations_checked = entry["expectations_checked"].flag();
  if (!entry["baseline_path"].absent()) capture.baseline_path = entry["baseline_path"].raw_text();
  const JsonPlace missing = entry["missing_captures"];
  for (const JsonPlace& path : missing.items()) capture.missing_captures.push_back(path.raw_text());
  const JsonPlace pauses = entry["pauses"];
  for (const JsonPlace& pause : pauses.items()) {
    const bool measured = pause["paused_percent"].json().is_number() &&
                          pause["longest_s"].json().is_number() &&
                          pause["link_speed_source"].text() != "assumed";
    capture.worst_pause.include(
        {read_real(pause["paused_percent"]), read_real(pause["longest_s"]), measured});
  }
}

void read_health(const JsonPlace& entry, CaptureReport& capture) {
  const JsonPlace reasons = entry["health_reasons"];
  for (const JsonPlace& reason : reasons.items()) {
    const auto health = static_cast<Health>(
        1 + reason["health"].required().choice(std::span{health_names}.subspan(1, 2)));
    capture.health_reasons.push_back({health, reason["reason"].text()});
  }
  // The first release did not judge health, and gave some all-clears that its figures belie.
  if (reasons.absent()) capture.health_reasons = health_reasons(capture);
  if (capture.health() != Health::healthy) capture.all_clear.clear();
}

CaptureReport read_entry(const JsonPlace& entry, std::deque<Stream> streams) {
  CaptureReport capture;
  capture.path = entry["path"].required().raw_text();
  capture.source = entry["source"].raw_text();
  capture.error = entry["error"].raw_text();
  if (!capture.error.empty()) return capture;

  // Tools such as jq round this to a double, which is still good to a microsecond.
  const JsonPlace start_place = entry["start_time_ns"];
  if (!start_place.absent() && !start_place.json().is_number())
    start_place.refuse("should be a number");
  const Nanos start =
      start_place.json().is_number_float()
          ? static_cast<Nanos>(std::clamp<double>(start_place.json().get<double>(), 0, latest_time))
          : static_cast<Nanos>(start_place.number<std::uint64_t>(latest_time));
  capture.span = {{entry["first_frame"].number<FrameNumber>(), start},
                  {entry["last_frame"].number<FrameNumber>(),
                   time_after(start, entry["duration_s"].seconds())}};
  const JsonPlace totals = entry["totals"];
  for (const TotalsKey& key : totals_keys)
    capture.totals.*key.member = totals.required()[key.name].number<std::uint64_t>();
  for (Stream& stream : streams) {
    stream.span.first.time = time_after(start, stream.span.first.time);
    stream.span.last.time = time_after(start, stream.span.last.time);
  }
  capture.streams = Streams{std::move(streams)};
  const JsonPlace findings = entry["findings"];
  for (const JsonPlace& finding : findings.required().items())
    read_finding(finding, findings.json().size(), capture);
  // Reports of the first release have no keys.
  assign_keys(capture.findings);
  read_sections(entry, capture);
  read_gate_inputs(entry, capture);
  read_health(entry, capture);
  return capture;
}

/// Takes each stream and each capture out of the tree as soon as it is parsed, since the tree of a
/// fleet's report would not fit in memory.
class ReportParser {
 public:
  explicit ReportParser(const std::string& name) : name_{name} {}

  bool on_event(int depth, Json::parse_event_t event, const Json& value) {
    constexpr int entry_depth = 2;
    constexpr int stream_depth = 4;
    if (depth > most_json_depth) throw InputError{name_ + ": nests too deeply to be a report"};
    if (event == Json::parse_event_t::key && depth == 1) top_key_ = value.get<std::string>();
    if (event == Json::parse_event_t::key && depth == entry_depth + 1)
      entry_key_ = value.get<std::string>();
    if (event == Json::parse_event_t::value && depth == 1 && top_key_ == "schema")
      check_version(value);
    if (event != Json::parse_event_t::object_end || top_key_ != "captures") return true;
    const std::string place = fmt::format("{}: captures[{}]", name_, report_.captures.size());
    if (depth == stream_depth && entry_key_ == "streams") {
      add_stream({value, fmt::format("{}.streams[{}]", place, streams_.size())});
      return false;
    }
    if (depth != entry_depth) return true;
    report_.captures.push_back(read_entry({value, place}, std::exchange(streams_, {})));
    return false;
  }

  Report finish(const Json& rest) {
    if (!rest.is_object() || !rest.contains("schema") || !rest.contains("captures")) {
      throw InputError{name_ + R"(: is JSON, but not a report: it lacks "schema" or "captures")"};
    }
    check_version(rest["schema"]);
    if (rest["captures"] != Json::array())
      throw InputError{name_ + ": captures should be a list of objects"};
    const JsonPlace top{rest, name_ + ": the report"};
    const auto rules = read_rule_ids(top["rules"]);
    for (CaptureReport& capture : report_.captures) {
      if (capture.rules_known) continue;
      capture.rules_known = rules;
      if (!rules) mark_as_first_release(capture);
    }
    return std::move(report_);
  }

 private:
  void check_version(const Json& schema) const {
    if (schema == report_schema_version) return;
    throw InputError{fmt::format("{}: has schema {:.20}, and this version reads schema {}", name_,
                                 json_text(schema), report_schema_version)};
  }

  void add_stream(const JsonPlace& place) {
    // Past the cap of the list, some ids are left out.
    if (!streams_.empty() && place["id"].number<StreamId>() <= streams_.back().id)
      place["id"].refuse("should be higher than the one before");
    visit_stream_columns(streams_.emplace_back(), [&](std::string_view key, auto&& member) {
      read_column(place[key], member);
    });
  }

  const std::string& name_;
  std::string top_key_;
  std::string entry_key_;
  std::deque<Stream> streams_;
  Report report_;
};

}  // namespace

Report parse_report(std::istream& in, const std::string& name) {
  const int first_byte = in.peek();
  if (first_byte == EOF) throw InputError{name + ": is empty"};
  if (first_byte == 0xff || first_byte == 0xfe)
    throw InputError{name + ": is UTF-16; save it as UTF-8"};
  ReportParser parser{name};
  try {
    return parser.finish(Json::parse(in, [&](int depth, Json::parse_event_t event, Json& value) {
      return parser.on_event(depth, event, value);
    }));
  } catch (const Json::exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    throw InputError{
        fmt::format("{}: is not a JSON report ({}); 'rdmascope CAPTURE --json FILE' writes one",
                    name, printable(cause.substr(0, cause.find("; last read"))))};
  }
}

Report load_report(const std::string& path) {
  if (path == "-") return parse_report(std::cin, "standard input");
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw InputError{path + ": is a folder, not a report"};
  std::ifstream file{path, std::ios::binary};
  if (!file) throw InputError{fmt::format("{}: {}", path, std::strerror(errno))};
  return parse_report(file, path);
}

}  // namespace rdmascope
