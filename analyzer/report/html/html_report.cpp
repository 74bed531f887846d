#include "report/html/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "report/html/chart_data.h"
#include "report/html/html_table.h"
#include "report/ranking.h"
#include "report/story.h"
#include "report/tables.h"
#include "report/xml_text.h"
#include "rules/rule.h"
#include "version.h"

namespace rdmascope {
namespace {

#include "charts_script.inc"
#include "dygraphs_script.inc"
#include "page_script.inc"
#include "report_style.inc"
#include "series_script.inc"

/// The captures on a page share these.
constexpr std::size_t most_page_findings = 200;
constexpr std::size_t most_page_streams = 1500;
constexpr std::size_t most_page_rows = 600;
constexpr std::size_t most_listed_captures = 3000;

/// A class of the style sheet.
std::string_view mood_of(Standing standing) {
  if (standing >= Standing::warning) return standing_word(standing);
  return standing > Standing::accepted ? "note" : "ok";
}

std::string code_html(std::string_view text) { return "<code>" + xml_escaped(text) + "</code>"; }

class CaptureHtml {
 public:
  CaptureHtml(const CaptureReport& capture, std::string anchor, std::size_t sharers)
      : capture_{capture}, anchor_{std::move(anchor)}, sharers_{sharers} {}

  std::string body() const {
    std::string html = verdict_html() + tables_html(/*essential=*/true) +
                       R"(<div class="incident">)" + findings_html() + charts_html() + "</div>\n";
    for (const Table& table :
         {incident_table(capture_), checklist_table(capture_), inconclusive_table(capture_)}) {
      html += html_table(table, most_page_rows);
    }
    html += html_table(stream_table(capture_.streams, capture_.names,
                                    notable_streams(capture_, most_page_streams / sharers_)),
                       SIZE_MAX);
    return html + tables_html(/*essential=*/false);
  }

 private:
  std::string tables_html(bool essential) const {
    std::string html;
    for (const Table& table : capture_.tables) {
      if (table.essential == essential) html += html_table(table, most_page_rows / sharers_);
    }
    return html;
  }

  bool has_charts() const { return capture_.timeline && !capture_.timeline->bins.empty(); }

  std::string verdict_html() const {
    std::string html = fmt::format(R"(<section class="verdict {}"><h2>{}</h2>)",
                                   mood_of(standing_of(capture_)), verdict(capture_));
    std::vector<std::string> lines = verdict_grounds(capture_);
    const auto root = std::find_if(
        capture_.findings.begin(), capture_.findings.end(),
        [&](const Finding& finding) { return capture_.fails(finding, Severity::warning); });
    if (root != capture_.findings.end()) {
      if (const Rule* rule = find_rule(root->rule))
        lines.insert(lines.begin(), std::string{rule->meaning});
    }
    for (const std::string& line : lines) html += fmt::format("<p>{}</p>", xml_escaped(line));
    html += R"(<ul class="overview">)";
    for (const std::string& line : capture_.overview)
      html += fmt::format("<li>{}</li>", xml_escaped(line));
    return html + "</ul></section>\n";
  }

  /// Tells charts.js what to show when the finding is clicked.
  std::string zoom_attributes(const Finding& finding) const {
    if (!has_charts() || finding.span.empty()) return "";
    const Nanos start = capture_.span.first.time;
    std::string attributes =
        fmt::format(R"( tabindex="0" title="Click to zoom the charts" data-from="{}" data-to="{}")",
                    finding.span.first.time - start, finding.span.last.time - start);
    for (const StreamTimeline& line : capture_.timeline->streams) {
      if (std::binary_search(finding.streams.begin(), finding.streams.end(), line.stream)) {
        return attributes + fmt::format(R"( data-stream="{}")", line.stream);
      }
    }
    return attributes;
  }

  std::string finding_html(const Finding& finding) const {
    const std::string_view severity = severity_name(finding.severity);
    std::string html = fmt::format(
        R"(<article class="finding {0}" id="{1}-finding-{2}"{3}><h4><span class="badge {0}">{4}</span> {5} )"
        R"(<span class="aside">finding {2}</span></h4><p class="subject">{6}</p><p>{7}</p><dl>)",
        capture_.excuse(finding) != nullptr ? "accepted" : severity, anchor_, finding.id,
        zoom_attributes(finding), severity, xml_escaped(finding.rule), xml_escaped(finding.subject),
        xml_escaped(finding.summary));
    for (const auto& [label, text] : finding_notes(capture_, finding)) {
      html +=
          fmt::format("<dt>{}</dt><dd>{}</dd>", label,
                      label == "Fix" ? marked_up(text, xml_escaped, code_html) : xml_escaped(text));
    }
    if (!finding.span.empty()) {
      html += fmt::format(R"(<dt>Wireshark</dt><dd><code class="filter">{}</code></dd>)",
                          xml_escaped(finding.filter));
    }
    return html + "</dl>" + evidence_html(finding) + "</article>\n";
  }

  static std::string evidence_html(const Finding& finding) {
    constexpr std::size_t longest_value = 400;
    std::string items;
    for (const auto& item : finding.evidence.items()) {
      std::string value = item.value().is_string()
                              ? item.value().get<std::string>()
                              : item.value().dump(-1, ' ', false, Json::error_handler_t::replace);
      if (value.size() > longest_value)
        value = value.substr(0, value.find_last_of(", ", longest_value) + 1) + "…";
      items += fmt::format("<dt>{}</dt><dd>{}</dd>", xml_escaped(printable(item.key())),
                           xml_escaped(printable(value)));
    }
    return items.empty()
               ? ""
               : fmt::format("<details><summary>Evidence</summary><dl>{}</dl></details>", items);
  }

  std::string findings_html() const {
    if (capture_.findings.empty()) return "";
    std::string html = R"(<section class="findings"><h3>Findings</h3>)";
    const std::vector<bool> shown = findings_to_show(capture_, most_page_findings / sharers_);
    for (const Finding& finding : capture_.findings) {
      if (shown[finding.id]) html += finding_html(finding);
    }
    if (const std::string rest = findings_left_out(capture_, shown); !rest.empty()) {
      html +=
          fmt::format(R"(<p class="aside">Only in the JSON report: {}.</p>)", xml_escaped(rest));
    }
    return html + "</section>\n";
  }

  std::string charts_html() const {
    if (!has_charts()) return "";
    std::string options;
    for (const StreamTimeline& line : capture_.timeline->streams) {
      const Stream& stream = capture_.streams[line.stream];
      options += fmt::format(R"(<option value="{0}">Stream {0}: {1} → {2}, QP {3:#08x}</option>)",
                             stream.id, xml_escaped(capture_.names.label(stream.src)),
                             xml_escaped(capture_.names.label(stream.dst)), stream.dst_qp);
    }
    return fmt::format(
        R"(<section class="charts"><h3>Charts</h3><noscript>The charts need JavaScript.</noscript>)"
        R"(<select aria-label="Stream" hidden>{}</select><script type="application/json">{}</script></section>)",
        options, chart_json(capture_));
  }

  const CaptureReport& capture_;
  std::string anchor_;
  std::size_t sharers_;
};

std::string single_html(const CaptureReport& capture) {
  if (capture.error.empty())
    return R"(<div class="capture">)" + CaptureHtml{capture, "capture", 1}.body() + "</div>";
  return fmt::format(
      R"(<section class="verdict error"><h2>Could not be read.</h2><p>{}</p></section>)",
      xml_escaped(printable(capture.error)));
}

std::string batch_html(const Report& report) {
  std::vector<const CaptureReport*> captures = worst_first(report);
  // The summary lists the unreadable ones first.
  std::vector<std::string> links(report.captures.size() - captures.size());
  const Standing worst =
      links.empty() && !captures.empty() ? standing_of(*captures[0]) : Standing::error;
  captures.resize(std::min(captures.size(), most_captures_on_a_page));
  std::string stories;
  for (const CaptureReport* capture : captures) {
    const std::string anchor =
        links.emplace_back(fmt::format("capture-{}", capture - report.captures.data()));
    stories += fmt::format(
        R"(<details class="capture" id="{}"><summary>{} <span class="badge {}">{}</span></summary>{}</details>)",
        anchor, xml_escaped(capture_label(*capture)), mood_of(standing_of(*capture)),
        verdict(*capture), CaptureHtml{*capture, anchor, captures.size()}.body());
  }
  const Ranking ranking = rank_trouble(report);
  return fmt::format(
      R"(<section class="verdict {}"><h2>{}</h2></section>{}{}{}<h3>{}</h3>{})", mood_of(worst),
      batch_verdict(report), html_table(cause_table(ranking), most_page_rows),
      html_table(host_table(ranking), most_page_rows),
      html_table(summary_table(report), most_listed_captures, links),
      links.size() == report.captures.size() ? "Each capture" : "The worst captures", stories);
}

}  // namespace

void write_html(const Report& report, std::ostream& out) {
  const bool single = report.captures.size() == 1;
  const std::string title = single ? xml_escaped(capture_label(report.captures[0]))
                                   : counted(report.captures.size(), "capture");
  out << R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; )"
         R"(style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">)"
      << "\n<title>" << title << " - rdmascope</title>\n<style>\n"
      << report_style << "</style></head>\n<body><header><h1>" << title
      << R"(</h1><span class="aside">rdmascope )" << version << "</span></header>\n<main>"
      << (single ? single_html(report.captures[0]) : batch_html(report)) << "</main>\n";
  if (std::any_of(report.captures.begin(), report.captures.end(),
                  [](const auto& capture) { return capture.timeline != nullptr; })) {
    // Without its last line, which would have a debugger fetch a source map.
    out << "<script>" << dygraphs_script.substr(0, dygraphs_script.rfind("//# sourceMappingURL"))
        << "</script>\n<script>\n"
        << series_script << charts_script << "</script>\n";
  }
  out << "<script>\n" << page_script << "</script>\n</body></html>\n";
}

}  // namespace rdmascope
