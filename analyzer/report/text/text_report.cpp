#include "report/text/text_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/hosts/host_rows.h"
#include "report/opening.h"
#include "report/ranking.h"
#include "report/story.h"
#include "report/tables.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_findings_shown = 6;
constexpr std::size_t most_streams_shown = 6;
constexpr std::size_t most_hosts_shown = 4;
constexpr std::size_t most_checks_explained = 2;
constexpr std::size_t most_captures_shown = 3;
constexpr std::size_t most_summary_rows = 200;
constexpr std::size_t most_ranked_rows = 10;
constexpr std::size_t most_table_rows = 16;

Ink verdict_ink(const CaptureReport& capture) {
  const Standing standing = standing_of(capture);
  return standing >= Standing::warning   ? severity_ink(worst_severity(capture))
         : standing > Standing::accepted ? Ink::blue
                                         : Ink::green;
}

/// Off a terminal nothing is wrapped, so that `head -5` gives the whole answer.
std::string opening_text(const Opening& opening, Ink ink, const TextStyle& style) {
  std::string text;
  for (const OpeningLine& line : opening) {
    const std::string label = fmt::format("{}:", line.label);
    std::string whole = fmt::format("{} {}", label, line.text);
    if (style.terminal) {
      whole = wrapped(whole, style.width, "", 2);
      whole.pop_back();
    }
    text += &line == opening.data() ? painted(whole, ink, style)
                                    : painted(label, Ink::bold, style) + whole.substr(label.size());
    text += '\n';
  }
  return text;
}

class CaptureText {
 public:
  CaptureText(const CaptureReport& capture, const TextStyle& style)
      : capture_{capture}, style_{style} {}

  std::string whole() {
    add_opening();
    text_ += '\n';
    add_title();
    for (const std::string& sentence : capture_.overview) add_paragraph(sentence);
    add_grounds();
    add_findings(most_findings_shown);
    for (const Table& table : capture_.tables) {
      if (table.essential) add_table(table);
    }
    add_checklist();
    add_inconclusive();
    // With two hosts, the streams say it all.
    if (style_.verbose || capture_.hosts.size() > 2)
      add_table(host_traffic_table(capture_), most_hosts_shown);
    add_streams();
    add_tables();
    return text_;
  }

  /// As one of many.
  std::string brief() {
    add_title();
    add_verdict();
    add_findings(2);
    return text_;
  }

  std::string opening() {
    add_opening();
    add_grounds();
    return text_;
  }

  std::string only(const Finding& finding) {
    add_finding(finding);
    return text_.substr(1);
  }

 private:
  void add_title() { text_ += painted(capture_label(capture_), Ink::bold, style_) + '\n'; }
  void add_heading(std::string_view title) {
    text_ += '\n' + painted(title, Ink::bold, style_) + '\n';
  }
  void add_paragraph(std::string_view text) { text_ += wrapped(text, style_.width, "  ", 2); }
  void add_labelled(std::string_view label, const std::string& text) {
    if (!text.empty()) text_ += wrapped(fmt::format("{}: {}", label, text), style_.width, "  ", 4);
  }

  void add_opening() {
    const Opening lines = opening_of(capture_);
    text_ += opening_text(lines, verdict_ink(capture_), style_);
    said_ = {lines[1].text, lines[3].text};
  }
  void add_grounds() {
    for (const std::string& line : verdict_grounds(capture_)) {
      if (!said_.contains(line)) add_paragraph(line);
    }
  }
  void add_verdict() {
    text_ += painted("Verdict: " + verdict(capture_), verdict_ink(capture_), style_) + '\n';
    add_grounds();
  }

  void add_finding(const Finding& finding) {
    text_ += fmt::format(
        "\n{}  {}{}{}  {}\n",
        painted(severity_name(finding.severity), severity_ink(finding.severity), style_),
        painted(finding.rule, Ink::bold, style_), finding.subject.empty() ? "" : "  ",
        finding.subject, painted(fmt::format("(finding {})", finding.id), Ink::dim, style_));
    add_paragraph(finding.summary);
    const Excuse* excuse = capture_.excuse(finding);
    if (excuse != nullptr) add_paragraph(excuse_text(*excuse));
    if (const std::string causes = likely_causes(capture_, finding); !causes.empty()) {
      add_labelled("Likely cause", causes + '.');
    }
    if (!style_.verbose && (excuse != nullptr || finding.severity == Severity::note)) return;
    if (finding.confidence == Confidence::medium) add_labelled("Confidence", "medium.");
    // A symptom is cured by the fix of its cause.
    const bool cured = std::any_of(finding.caused_by.begin(), finding.caused_by.end(),
                                   [&](std::uint32_t id) { return cured_.contains(id); });
    cured_.insert(finding.id);
    if (style_.verbose || (!cured && said_.insert(finding.blame).second))
      add_labelled("At fault", finding.blame);
    if (style_.verbose || (!cured && advised_.insert(finding.advice).second)) {
      add_labelled("Fix", finding.advice);
      add_labelled("Confirm with", counters_to_read(finding));
    }
    if (!finding.span.empty()) text_ += fmt::format("  Wireshark: {}\n", finding.filter);
  }

  void add_findings(std::size_t room) {
    const std::vector<bool> shown = findings_to_show(capture_, room);
    for (const Finding& finding : capture_.findings) {
      if (style_.verbose || shown[finding.id]) add_finding(finding);
    }
    const std::string rest = findings_left_out(capture_, shown);
    if (style_.verbose || rest.empty()) return;
    text_ +=
        '\n' + wrapped(fmt::format("Not shown without --verbose: {}.", rest), style_.width, "", 2);
  }

  void add_check(Check::Result result, const std::string& text) {
    constexpr std::string_view labels[] = {"pass", "FAIL", "?"};
    constexpr Ink inks[] = {Ink::green, Ink::red, Ink::dim};
    const int index = static_cast<int>(result);
    const std::string lead = fmt::format("  {:6}", labels[index]);
    text_ += painted(lead, inks[index], style_) +
             wrapped(text, style_.width, lead, lead.size()).substr(lead.size());
  }

  void add_checklist() {
    if (capture_.checklist.empty()) return;
    add_heading("Checklist");
    for (const Check::Result result :
         {Check::Result::fail, Check::Result::pass, Check::Result::cannot_tell}) {
      std::vector<std::string> titles;
      for (const Check& check : capture_.checklist) {
        if (check.result != result) continue;
        if (style_.verbose || result == Check::Result::fail) {
          add_check(result, check.title + (check.reason.empty() ? "" : ": " + check.reason));
        } else {
          titles.push_back(check.title);
        }
      }
      if (!titles.empty()) add_check(result, fmt::format("{}", fmt::join(titles, "; ")));
    }
  }

  void add_inconclusive() {
    const Table table = inconclusive_table(capture_);
    if (table.rows.empty()) return;
    add_heading(table.title);
    std::vector<std::string> others;
    std::size_t explained = 0;
    for (const auto& row : table.rows) {
      if (style_.verbose || explained++ < most_checks_explained) {
        add_labelled(row[0], row[1]);
      } else {
        others.push_back(row[0]);
      }
    }
    if (!others.empty())
      add_labelled("Also", fmt::format("{}; --verbose says why.", fmt::join(others, ", ")));
  }

  void add_table(const Table& table, std::size_t most_rows = most_table_rows) {
    if (table.rows.empty()) return;
    add_heading(table.title);
    text_ += table_text(table, style_, 2, style_.verbose ? SIZE_MAX : most_rows);
  }

  void add_streams() {
    add_table(style_.verbose
                  ? stream_table(capture_.streams, capture_.names)
                  : brief_stream_table(capture_, notable_streams(capture_, most_streams_shown)));
  }

  void add_tables() {
    std::vector<std::string> titles;
    for (const Table& table : capture_.tables) {
      if (table.essential || table.rows.empty()) continue;
      if (style_.verbose) add_table(table);
      titles.push_back(table.title);
    }
    if (style_.verbose) return;
    std::vector<std::string> hints;
    if (!titles.empty())
      hints.push_back(fmt::format("--verbose adds: {}.", fmt::join(titles, "; ")));
    if (!capture_.findings.empty()) {
      hints.push_back(fmt::format("Learn more: rdmascope explain {}", capture_.findings[0].rule));
    }
    if (!hints.empty()) text_ += '\n';
    for (const std::string& hint : hints) {
      text_ += painted(wrapped(hint, style_.width, "", 2), Ink::dim, style_);
    }
  }

  const CaptureReport& capture_;
  const TextStyle& style_;
  std::string text_;
  std::set<std::string> said_;
  std::set<std::string> advised_;
  std::set<std::uint32_t> cured_;
};

void write_many(const Report& report, const TextStyle& style, std::ostream& out) {
  const std::vector<const CaptureReport*> readable = worst_first(report);
  out << opening_text(opening_of(report), readable.empty() ? Ink::red : verdict_ink(*readable[0]),
                      style)
      << '\n';
  std::size_t shown = 0;
  for (const CaptureReport* capture : readable) {
    const bool deserves_room =
        standing_of(*capture) > Standing::accepted && shown++ < most_captures_shown;
    if (!style.verbose && !deserves_room) break;
    CaptureText text{*capture, style};
    out << (style.verbose ? text.whole() : text.brief()) << '\n';
  }
  const Ranking ranking = rank_trouble(report);
  for (const auto& [table, most_rows] : {std::pair{summary_table(report), most_summary_rows},
                                         std::pair{cause_table(ranking), most_ranked_rows},
                                         std::pair{host_table(ranking), most_ranked_rows}}) {
    if (table.rows.empty()) continue;
    out << painted(table.title, Ink::bold, style) << '\n'
        << table_text(table, style, 2, style.verbose ? SIZE_MAX : most_rows) << '\n';
  }
  out << painted(batch_verdict(report), Ink::bold, style) << '\n';
}

}  // namespace

void write_text(const Report& report, const TextStyle& style, std::ostream& out) {
  if (report.captures.size() != 1) return write_many(report, style, out);
  if (report.captures[0].error.empty()) out << CaptureText{report.captures[0], style}.whole();
}

std::string finding_text(const CaptureReport& capture, const Finding& finding, TextStyle style) {
  style.verbose = true;
  return CaptureText{capture, style}.only(finding);
}

std::string findings_text(const CaptureReport& capture, const TextStyle& style) {
  std::string text = CaptureText{capture, style}.opening();
  for (const Finding& finding : capture.findings)
    text += "\n" + finding_text(capture, finding, style);
  return text;
}

}  // namespace rdmascope
