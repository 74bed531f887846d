// The errors of the logs, and what the capture says of each.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/evidence/logs/log_links.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "report/evidence/evidence_sections.h"

namespace rdmascope::evidence {
namespace {

std::string error_words(const ErrorKind& kind) {
  return kind.status ? fmt::format("status {} ({})", *kind.status, kind.text)
                     : std::string{kind.text};
}

std::string writer_words(const LogEvent& event, const LogLink& link, const HostNames& names) {
  std::string host = event.author.host.empty() && event.local_gid ? names.label(*event.local_gid)
                                                                  : event.author.host;
  if (!link.rank) return host;
  return host.empty() ? fmt::format("rank {}", *link.rank)
                      : fmt::format("{} (rank {})", host, *link.rank);
}

std::string finding_words(const CaptureReport& report, std::uint32_t id) {
  return fmt::format("{} (finding {})", report.findings[id].rule, id);
}

std::string outside_words(Nanos by) {
  return by < 0 ? human_duration(-by) + " before the capture began"
                : human_duration(by) + " after the capture ended";
}

/// What the capture says of an error, in whole sentences.
std::string account_of(const LogEvent& event, const LogLink& link, const CaptureReport& report) {
  if (link.coverage == Coverage::explained) {
    const Finding* root = &report.findings[link.findings[0]];
    std::string text = "The capture shows why: " + finding_words(report, root->id);
    for (std::size_t steps = 0; !root->caused_by.empty() && steps < report.findings.size(); ++steps)
      root = &report.findings[root->caused_by[0]];
    if (root->id != link.findings[0])
      text += ", which follows from " + finding_words(report, root->id);
    text += '.';
    if (link.tied_by == "host" || link.tied_by == "time")
      text +=
          fmt::format(" The line names no connection, so only its {} ties the two.", link.tied_by);
    // The last retry is followed by one more timeout.
    if (link.outside_by && (*link.outside_by < 0 || *link.outside_by > 600 * second)) {
      text += fmt::format(" By its own clock it was logged {}, so it may be from another run.",
                          outside_words(*link.outside_by));
    }
    return text;
  }
  if (link.coverage == Coverage::unexplained) {
    if (event.kind->rules.empty())
      return "Its cause is inside that host, where a capture cannot see.";
    return fmt::format(
        "The capture has {}, and no fault there that would cause this: it may not cover that "
        "moment.",
        link.streams.empty() ? "traffic of that host" : "its traffic");
  }
  if (link.outside_by)
    return fmt::format("The capture does not cover it: it was logged {}.",
                       outside_words(*link.outside_by));
  std::string text =
      link.anonymous && !event.time
          ? "It cannot be tied to the capture: the line has no GID, QP or time with a "
            "zone, and its host's address is unknown."
          : "The capture does not cover it: none of its streams fits the line.";
  if (!link.alike.empty())
    text += fmt::format(" It would fit {}.", finding_words(report, link.alike[0]));
  return text;
}

std::string coverage_cell(const LogLink& link, const CaptureReport& report) {
  if (link.coverage == Coverage::explained) return finding_words(report, link.findings[0]);
  return link.coverage == Coverage::unexplained ? "no such fault" : "not covered";
}

Json address_json(const std::optional<Address>& address) {
  return address ? Json(address->text()) : Json{};
}

Json log_event_json(const Logs& logs, const LogEvent& event, const LogLink& link,
                    const CaptureReport& report) {
  return {{"file", logs.files[event.file].path},
          {"line", event.line},
          {"streams", link.streams},
          {"findings", link.findings},
          {"coverage", coverage_names[static_cast<std::size_t>(link.coverage)]},
          {"tied_by", json_or_null(std::string{link.tied_by})},
          {"summary", account_of(event, link, report)},
          {"source", event.source},
          {"error", event.kind->text},
          {"status", json_or_null(event.kind->status)},
          {"vendor_error", json_or_null(event.vendor_error)},
          {"first", link.first},
          {"flush", event.kind->is_flush},
          {"follows", json_or_null(link.follows)},
          {"host", json_or_null(event.author.host)},
          {"pid", event.author.pid == 0 ? Json{} : Json(event.author.pid)},
          {"rank", json_or_null(link.rank)},
          {"device", json_or_null(event.device)},
          {"time", event.time ? Json(utc_time(*event.time)) : Json{}},
          {"local_address", address_json(event.local_gid)},
          {"remote_address", address_json(event.remote_gid ? event.remote_gid : event.remote_lid)},
          {"socket_peer", address_json(event.socket_peer)},
          {"local_qp", json_or_null(event.local_qp)},
          {"remote_qp", json_or_null(event.remote_qp)},
          {"message", event.message}};
}

std::string place_of(const Logs& logs, const LogEvent& event) {
  return fmt::format("{}:{}", input_name(logs.files[event.file].path), event.line);
}

/// "job.log:12, status 12 (...) on gpu01 (rank 0) with gpu02"
std::string event_words(const Logs& logs, const LogEvent& event, const LogLink& link,
                        const HostNames& names) {
  const std::string writer = writer_words(event, link, names);
  return fmt::format("{}{}{}{}{}, at {}", error_words(*event.kind), writer.empty() ? "" : " on ",
                     writer, link.peer.empty() ? "" : " with peer ", link.peer,
                     place_of(logs, event));
}

/// A row for each kind of error between two parties, with its repeats and flushes counted.
Table log_error_table(const Logs& logs, const std::vector<LogLink>& links,
                      const CaptureReport& report) {
  Table table{"Errors in the logs",
              {"First at", "Host", "Error", "Peer", "Lines", "Flushes", "In the capture"},
              {},
              true};
  std::map<std::vector<std::string>, std::size_t> rows;
  std::vector<std::size_t> row_of(links.size());
  std::vector<std::pair<std::uint64_t, std::uint64_t>> counts;
  for (std::size_t index = 0; index < links.size(); ++index) {
    const LogEvent& event = logs.events[index];
    const LogLink& link = links[index];
    if (link.follows) continue;
    std::vector<std::string> row{
        "",
        writer_words(event, link, report.names),
        event.kind->status ? fmt::format("{} {}", *event.kind->status, event.kind->name.substr(7))
                           : std::string{event.kind->text},
        link.peer,
        "",
        "",
        coverage_cell(link, report)};
    const auto [known, is_new] = rows.emplace(row, table.rows.size());
    if (is_new) {
      row[0] = place_of(logs, event);
      table.rows.push_back(std::move(row));
      counts.emplace_back();
    }
    ++counts[row_of[index] = known->second].first;
  }
  for (const LogLink& link : links) {
    if (link.follows) ++counts[row_of[*link.follows]].second;
  }
  for (std::size_t row = 0; row < counts.size(); ++row) {
    table.rows[row][4] = grouped(counts[row].first);
    if (counts[row].second != 0) table.rows[row][5] = grouped(counts[row].second);
  }
  drop_empty_columns(table);
  return table;
}

void describe_log_files(const Logs& logs, CaptureReport& report) {
  Json list = Json::array();
  std::uint64_t lines = 0;
  std::uint64_t errors = 0;
  std::uint64_t not_kept = 0;
  std::uint64_t long_lines = 0;
  for (const LogFile& file : logs.files) {
    list.push_back({{"file", file.path},
                    {"lines", file.lines},
                    {"errors", file.errors},
                    {"errors_not_listed", file.errors_left_out},
                    {"damage", json_or_null(file.damage)}});
    lines += file.lines;
    errors += file.errors;
    not_kept += file.errors_left_out;
    long_lines += file.long_lines;
    if (file.damage.empty()) continue;
    leave_unproven(fmt::format("{} was read only as far as line {}: {}.", input_name(file.path),
                               grouped(file.lines), file.damage),
                   report);
  }
  report.details["logs"] = std::move(list);
  if (logs.files.empty()) return;
  std::string text = fmt::format(
      "The {} {} in {}", logs.files.size() == 1 ? "log has" : "logs have",
      errors == 0 ? "no RDMA error" : counted(errors, "RDMA error"), counted(lines, "line"));
  const auto flushes =
      std::ranges::count_if(logs.events, [](const LogEvent& each) { return each.kind->is_flush; });
  if (not_kept != 0) {
    text += fmt::format(", of which {} are not listed", grouped(not_kept));
  } else if (flushes != 0) {
    text += fmt::format(", of which {}", counted(static_cast<std::uint64_t>(flushes),
                                                 "is only a flush", "are only flushes"));
  }
  text += '.';
  if (long_lines != 0) {
    text += fmt::format(" {} read in pieces of 1 MiB, and a message across a cut would be missed.",
                        counted(long_lines, "over-long line was", "over-long lines were"));
  }
  if (logs.roster_capped) text += " Not all of the processes and QPs were kept.";
  report.overview.push_back(std::move(text));
}

/// Flushes aside, the earliest if all have a time, and otherwise the first to be read.
std::size_t leading_event(const Logs& logs, bool timed) {
  const auto order = [&](const LogEvent& event) {
    return std::pair{event.kind->is_flush, timed ? event.time.value_or(0) : 0};
  };
  const auto first =
      std::min_element(logs.events.begin(), logs.events.end(),
                       [&](const LogEvent& a, const LogEvent& b) { return order(a) < order(b); });
  return static_cast<std::size_t>(first - logs.events.begin());
}

}  // namespace

void add_log_section(const Logs& logs, CaptureReport& report) {
  describe_log_files(logs, report);
  const std::vector<LogLink> links = link_log_events(logs, report);
  Json list = Json::array();
  for (std::size_t index = 0; index < links.size(); ++index)
    list.push_back(log_event_json(logs, logs.events[index], links[index], report));
  report.details["log_events"] = std::move(list);
  if (links.empty()) return;

  const bool timed =
      std::ranges::all_of(logs.events, [](const LogEvent& each) { return each.time.has_value(); });
  const bool ordered = timed || logs.events.front().file == logs.events.back().file;
  const std::size_t lead = leading_event(logs, timed);
  const LogEvent& first = logs.events[lead];
  std::string sentence = fmt::format(
      "{} {}. {}",
      ordered ? "The first error logged is" : "The logs' order in time is unknown. One begins with",
      event_words(logs, first, links[lead], report.names), account_of(first, links[lead], report));
  if (first.kind->is_flush)
    sentence += " A flush follows another error, so look in the peer's log.";
  if (links[lead].coverage == Coverage::explained) {
    report.overview.push_back(std::move(sentence));
  } else {
    leave_unproven(std::move(sentence), report);
  }
  std::uint64_t others = 0;
  for (std::size_t index = 0; index < links.size(); ++index)
    others +=
        index != lead && !links[index].follows && links[index].coverage == Coverage::not_covered
            ? 1
            : 0;
  if (others != 0)
    report.overview.push_back(
        fmt::format("The capture does not cover {}.", counted(others, "other error")));
  report.tables.insert(report.tables.begin(), log_error_table(logs, links, report));
}

}  // namespace rdmascope::evidence
