#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <set>
#include <string>

#include "dissect/dissector.h"
#include "open_file.h"
#include "report/text/text_report.h"
#include "statistics/statistics.h"
#include "statistics/topics.h"

namespace rdmascope::plugin {
namespace {

/// One `-z` option.
struct Printout {
  const Topic* topic;
  const char* filter;
  std::set<StreamId> streams_passed;
};
std::deque<Printout> printouts;

std::string printout_body(const Printout& printout, const Session* session) {
  const Topic& topic = *printout.topic;
  if (const char* reason = why_no_tables(session)) return fmt::format("{}\n", reason);
  Table table = topic.table(session);
  if (printout.filter != nullptr) {
    decltype(table.rows) passed;
    for (const StreamId id : printout.streams_passed) passed.push_back(table.rows.at(id));
    table.rows = std::move(passed);
  }
  std::string text = table.rows.empty() ? fmt::format("{}\n", topic.when_empty) : "";
  if (&topic == &topics[findings_topic]) return findings_text(*session->report()) + text;
  return table.rows.empty() ? text : table_text(table);
}

void print(void* listener) {
  const auto& printout = *static_cast<const Printout*>(listener);
  const Session* session = concluded_session();
  const std::string rule(80, '=');
  const std::string text = fmt::format(
      "{0}\nRDMA {1}{2}{3}\n{4}{0}\n", rule, printout.topic->table(nullptr).title,
      printout.filter != nullptr ? "\nFilter: " : "",
      printout.filter != nullptr ? printout.filter : "", printout_body(printout, session));
  std::fputs(text.c_str(), stdout);
}

tap_packet_status note_stream(void* listener, packet_info*, epan_dissect_t*, const void* data,
                              tap_flags_t) {
  static_cast<Printout*>(listener)->streams_passed.insert(
      static_cast<const TappedFrame*>(data)->stream);
  return TAP_PACKET_DONT_REDRAW;
}

/// Ends the program, as tshark's own statistics do for a bad option.
[[noreturn]] void refuse_option(const char* option, const char* reason) {
  std::fprintf(stderr, "tshark: -z %s: %s\n", option, reason);
  std::exit(1);
}

void start_printout(const char* option, void* topic_pointer) {
  const auto* topic = static_cast<const Topic*>(topic_pointer);
  const char* rest = option + std::string_view{topic->command}.size();
  if (*rest != '\0' && *rest != ',') refuse_option(option, "there is no such table");
  const char* filter = *rest == ',' && rest[1] != '\0' ? g_intern_string(rest + 1) : nullptr;
  if (filter != nullptr && !topic->by_stream) {
    refuse_option(option, "this table is of the whole capture, and takes no filter");
  }
  Printout& printout = printouts.emplace_back(Printout{topic, filter, {}});
  const GString* error =
      register_tap_listener("rdma", &printout, filter, TL_REQUIRES_NOTHING, nullptr,
                            filter != nullptr ? note_stream : nullptr, print, nullptr);
  if (error != nullptr) refuse_option(option, error->str);
}

}  // namespace

void register_printouts() {
  for (const Topic& topic : topics) {
    add_statistics_option<start_printout>(topic.command, const_cast<Topic*>(&topic));
  }
}

}  // namespace rdmascope::plugin
