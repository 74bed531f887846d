#include "report/markdown/markdown_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "report/hosts/host_rows.h"
#include "report/markdown/markup.h"
#include "report/opening.h"
#include "report/ranking.h"
#include "report/story.h"
#include "report/tables.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_ticket_rows = 20;
constexpr std::size_t most_ticket_findings = 16;
constexpr std::size_t most_ticket_captures = 10;
constexpr std::size_t most_ticket_summary_rows = 200;

class Ticket {
 public:
  Ticket(std::ostream& out, std::size_t level) : out_{out}, level_{level} {}

  void add_heading(std::size_t deeper, std::string_view title) {
    out_ << std::string(level_ + deeper, '#') << ' ' << markdown_escaped(title) << "\n\n";
  }

  void add_table(const Table& table, std::size_t most_rows = most_ticket_rows) {
    if (table.rows.empty()) return;
    add_heading(1, table.title);
    out_ << markdown_table(table, most_rows) << '\n';
  }

  void add_opening(const Opening& opening) {
    for (const OpeningLine& line : opening) {
      out_ << "- **" << line.label << ":** "
           << (&line >= &opening[3] ? marked_up(line.text, markdown_escaped, markdown_code)
                                    : markdown_escaped(line.text))
           << '\n';
    }
    out_ << '\n';
  }

  void add_verdict(const CaptureReport& capture) {
    if (!capture.error.empty()) {
      add_heading(0, capture_label(capture));
      return add_paragraph("Could not be read: " + printable(capture.error));
    }
    const Opening opening = opening_of(capture);
    // A ticket's first lines are the answer, even before its title.
    if (level_ == 1) add_opening(opening);
    add_heading(0, capture_label(capture));
    if (level_ != 1) add_opening(opening);
    for (const std::string& line : verdict_grounds(capture)) {
      if (line != opening[1].text) add_paragraph(line);
    }
    for (const std::string& sentence : capture.overview)
      out_ << "- " << markdown_escaped(sentence) << '\n';
    if (!capture.overview.empty()) out_ << '\n';
  }

  void add_findings(const CaptureReport& capture, std::size_t room) {
    if (capture.findings.empty()) return;
    add_heading(1, "Findings");
    const std::vector<bool> shown = findings_to_show(capture, room);
    for (const Finding& finding : capture.findings) {
      if (shown[finding.id]) add_finding(capture, finding);
    }
    if (const std::string rest = findings_left_out(capture, shown); !rest.empty()) {
      add_paragraph(fmt::format("Not shown: {}.", rest));
    }
  }

  void add_whole(const CaptureReport& capture) {
    add_verdict(capture);
    for (const Table& table : capture.tables) {
      if (table.essential) add_table(table);
    }
    add_table(incident_table(capture), SIZE_MAX);
    add_findings(capture, most_ticket_findings);
    add_table(checklist_table(capture), SIZE_MAX);
    add_table(inconclusive_table(capture), SIZE_MAX);
    add_table(host_traffic_table(capture));
    add_table(brief_stream_table(capture, notable_streams(capture, most_ticket_rows)));
    for (const Table& table : capture.tables) {
      if (!table.essential) add_table(table);
    }
  }

 private:
  void add_paragraph(const std::string& text) {
    if (!text.empty()) out_ << markdown_escaped(text) << "\n\n";
  }

  void add_finding(const CaptureReport& capture, const Finding& finding) {
    add_heading(2, fmt::format("Finding {}, {}: {}", finding.id, severity_name(finding.severity),
                               finding.rule));
    add_paragraph(finding.subject);
    add_paragraph(finding.summary);
    for (const auto& [label, text] : finding_notes(capture, finding)) {
      out_ << "- **" << label << ":** "
           << (label == "Fix" ? marked_up(text, markdown_escaped, markdown_code)
                              : markdown_escaped(text))
           << '\n';
    }
    if (!finding.span.empty())
      out_ << "- **Wireshark filter:** " << markdown_code(finding.filter) << '\n';
    out_ << '\n';
  }

  std::ostream& out_;
  std::size_t level_;
};

}  // namespace

void write_markdown(const Report& report, std::ostream& out) {
  Ticket ticket{out, 1};
  if (report.captures.size() == 1) return ticket.add_whole(report.captures[0]);
  ticket.add_opening(opening_of(report));
  ticket.add_heading(0, batch_verdict(report));
  const Ranking ranking = rank_trouble(report);
  ticket.add_table(cause_table(ranking));
  ticket.add_table(host_table(ranking));
  ticket.add_table(summary_table(report), most_ticket_summary_rows);
  std::size_t shown = 0;
  for (const CaptureReport* capture : worst_first(report)) {
    if (standing_of(*capture) <= Standing::accepted || shown++ == most_ticket_captures) break;
    Ticket part{out, 2};
    part.add_verdict(*capture);
    part.add_findings(*capture, 3);
  }
}

}  // namespace rdmascope
