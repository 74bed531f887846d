#include "statistics/topics.h"

#include <algorithm>
#include <string>
#include <vector>

#include "report/sections/fabric_tables.h"
#include "report/tables.h"

namespace rdmascope::plugin {
namespace {

Table streams_of(const Session* session) {
  if (session == nullptr) return stream_table({}, {});
  return stream_table(session->report()->streams, session->report()->names);
}

Table findings_of(const Session* session) {
  std::span<const Finding> findings;
  if (session != nullptr) findings = session->report()->findings;
  Table table = finding_table(findings);
  table.columns.insert(table.columns.end(), {"Fix", "Filter"});
  for (const Finding& finding : findings) {
    auto& row = table.rows[finding.id];
    row.insert(row.end(), {finding.advice, finding.filter});
  }
  // The dialog opens narrow, so the summary comes straight after the rule.
  const auto summary = std::ranges::find(table.columns, "Summary") - table.columns.begin();
  const auto after_rule = std::ranges::find(table.columns, "Rule") - table.columns.begin() + 1;
  const auto move_summary = [&](std::vector<std::string>& cells) {
    std::rotate(cells.begin() + after_rule, cells.begin() + summary, cells.begin() + summary + 1);
  };
  move_summary(table.columns);
  std::ranges::for_each(table.rows, move_summary);
  return table;
}

Table pauses_of(const Session* session) {
  return session != nullptr ? session->pauses() : pause_table({}, {});
}

}  // namespace

const std::array<Topic, topic_count> topics{{
    {"RDMA Streams", "rdma,streams", true, "No streams.", streams_of},
    {"RDMA Findings", "rdma,findings", false, "No findings.", findings_of},
    {"RDMA Pauses by Priority", "rdma,pauses", false, "No pause frames.", pauses_of},
}};

const char* why_no_tables(const Session* session) {
  if (session == nullptr) return "No capture has been analyzed.";
  if (!session->analyses()) return "The preference rdma.analyze is off.";
  return session->report() == nullptr ? "Stop the capture to see this table." : nullptr;
}

}  // namespace rdmascope::plugin
