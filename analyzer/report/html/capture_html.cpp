#include "report/html/capture_html.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/hosts/host_rows.h"
#include "report/html/chart_data.h"
#include "report/html/html_table.h"
#include "report/tables.h"
#include "report/xml_text.h"

namespace rdmascope {
namespace {

/// The captures on a page share these.
constexpr std::size_t most_page_findings = 200;
constexpr std::size_t most_page_streams = 1500;
constexpr std::size_t most_page_rows = 600;

std::string code_html(std::string_view text) { return "<code>" + xml_escaped(text) + "</code>"; }

class CaptureHtml {
 public:
  CaptureHtml(const CaptureReport& capture, const std::string& anchor, std::size_t sharers)
      : capture_{capture}, anchor_{anchor}, sharers_{sharers}, contents_{anchor} {}

  std::string body() {
    // One statement each, since the contents list them in the order in which they are made.
    std::string html = R"(<div class="incident">)" + findings_html();
    html += charts_html() + "</div>\n";
    html += tables_html(/*essential=*/true);
    html += table_html(incident_table(capture_), most_page_rows);
    if (!is_all_iwarp(capture_.streams))
      html += table_html(checklist_table(capture_), most_page_rows);
    html += table_html(inconclusive_table(capture_), most_page_rows);
    html += table_html(host_traffic_table(capture_), most_page_streams / sharers_);
    html += streams_html();
    html += tables_html(/*essential=*/false);
    return verdict_html() + contents_.html() + html;
  }

 private:
  /// The attributes of a link to the charts; scripts/charts.js calls them a Target.
  std::string chart_link(const RowSubject& subject, std::string_view classes = "") const {
    std::string target;
    const bool has_streams = capture_.timeline != nullptr;
    if (has_streams && capture_.streams.find(subject.stream) != nullptr) {
      target += fmt::format(R"( data-stream="{}")", subject.stream);
    } else if (has_streams && !subject.hosts.empty()) {
      target += fmt::format(R"( data-hosts="{}{}")", subject.hosts[0].text(),
                            subject.hosts.size() == 2 ? " " + subject.hosts[1].text() : "");
    }
    if (!subject.span.empty()) {
      const Nanos start = capture_.span.first.time;
      target += fmt::format(R"( data-from="{}" data-to="{}")", subject.span.first.time - start,
                            subject.span.last.time - start);
    }
    if (capture_.charts.contains(subject.chart))
      target += fmt::format(R"( data-chart="{}")", xml_escaped(subject.chart));
    if (target.empty() || !has_charts(capture_)) return "";
    return fmt::format(R"(class="to-chart{}" href="#{}-charts"{})", classes, anchor_, target);
  }

  /// The names, addresses and QPs that a search should find.
  std::string search_words(const std::vector<Address>& hosts, std::span<const StreamId> ids) const {
    constexpr std::size_t most_words = 256;
    std::string words;
    for (std::size_t i = 0; i < std::min(hosts.size(), most_words); ++i)
      words += capture_.names.label(hosts[i]) + ' ';
    for (const StreamId id : ids.first(std::min(ids.size(), most_words))) {
      if (const Stream* stream = capture_.streams.find(id))
        words += queue_pairs_text(*stream) + ' ';
    }
    return words;
  }

  std::string table_html(const Table& table, std::size_t most_rows) {
    TableMarkup markup{.most_rows = most_rows};
    for (std::size_t row = 0; row < std::min(table.subjects.size(), most_rows); ++row) {
      const RowSubject& subject = table.subjects[row];
      markup.rows.push_back(
          {chart_link(subject), search_words(subject.hosts, {&subject.stream, 1})});
    }
    return contents_.add(table, std::move(markup));
  }

  std::string tables_html(bool essential) {
    std::string html;
    for (const Table& table : capture_.tables) {
      if (table.essential == essential) html += table_html(table, most_page_rows / sharers_);
    }
    return html;
  }

  std::string streams_html() {
    const std::vector<StreamId> ids = notable_streams(capture_, most_page_streams / sharers_);
    TableMarkup markup{.most_rows = ids.size(), .lists_streams = true};
    markup.rows.reserve(ids.size());
    for (const StreamId id : ids) markup.rows.push_back({chart_link({.stream = id})});
    return contents_.add(stream_table(capture_.streams, capture_.names, ids), std::move(markup));
  }

  std::string verdict_html() const {
    const Opening opening = opening_of(capture_);
    std::vector<std::string> lines = verdict_grounds(capture_);
    std::erase(lines, opening[1].text);
    lines.insert(lines.end(), capture_.overview.begin(), capture_.overview.end());
    std::string html = opening_html(opening, standing_of(capture_)) + R"(<ul class="overview">)";
    for (const std::string& line : lines) html += fmt::format("<li>{}</li>", xml_escaped(line));
    return html + "</ul>\n";
  }

  /// Its span and its first streams, as links where there are charts.
  std::string places_html(const Finding& finding) const {
    constexpr std::size_t most_streams = 8;
    const auto linked = [](const std::string& link, const std::string& text) {
      return link.empty() ? text : fmt::format("<a {}>{}</a>", link, text);
    };
    std::string html;
    if (const Span& span = finding.span; !span.empty()) {
      const double from = to_seconds(span.first.time - capture_.span.first.time);
      html += fmt::format(
          "<dt>When</dt><dd>{}</dd>",
          linked(
              chart_link({.stream = worst_stream(capture_, finding), .span = span}, " when"),
              fmt::format("{:.6f} s{}", from,
                          span.duration() > 0 ? ", for " + human_duration(span.duration()) : "")));
    }
    if (finding.streams.empty()) return html;
    std::vector<std::string> streams(finding.streams.size());
    for (std::size_t i = 0; i < std::min(streams.size(), most_streams + 1); ++i) {
      const StreamId id = finding.streams[i];
      streams[i] = linked(chart_link({.stream = id, .span = finding.span}), std::to_string(id));
    }
    return html + fmt::format("<dt>Stream{}</dt><dd>{}</dd>", streams.size() == 1 ? "" : "s",
                              listed(streams, most_streams));
  }

  std::string finding_html(const Finding& finding) const {
    const std::string_view severity = severity_name(finding.severity);
    std::string html = fmt::format(
        R"(<article class="finding {0}" id="{1}-finding-{2}" data-words="{3}"><h4><span class="badge {0}">{4}</span> {5} )"
        R"(<span class="aside">finding {2}</span></h4><p class="subject">{6}</p><p>{7}</p><dl>)",
        capture_.excuse(finding) != nullptr ? "accepted" : severity, anchor_, finding.id,
        xml_escaped(search_words(finding.hosts, finding.streams)), severity,
        xml_escaped(finding.rule), xml_escaped(finding.subject), xml_escaped(finding.summary));
    for (const auto& [label, text] : finding_notes(capture_, finding)) {
      const bool names_culprit = finding.culprit && text == finding.blame;
      html += fmt::format("<dt>{}</dt><dd{}>{}</dd>", label, names_culprit ? " class=culprit" : "",
                          marked_up(text, xml_escaped, code_html));
    }
    html += places_html(finding);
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
               : fmt::format(
                     R"(<details class="evidence"><summary>Evidence</summary><dl>{}</dl></details>)",
                     items);
  }

  std::string findings_html() {
    if (capture_.findings.empty()) return "";
    std::string html = fmt::format(R"(<section class="findings" id="{}"><h3>Findings</h3>)",
                                   contents_.add("Findings"));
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

  std::string charts_html() {
    if (!has_charts(capture_)) return "";
    const Nanos start = capture_.span.first.time;
    return fmt::format(
        R"(<section class="charts" id="{}" data-start-ms="{}" data-start-ns="{}" data-duration="{}">)"
        "<h3>Charts</h3><noscript>The charts need JavaScript.</noscript>{}</section>",
        contents_.add("Charts"), start / millisecond, start % millisecond, capture_.span.duration(),
        chart_data_html(capture_, sharers_));
  }

  const CaptureReport& capture_;
  std::string anchor_;
  std::size_t sharers_;
  Contents contents_;
};

}  // namespace

std::string_view mood_of(Standing standing) {
  if (standing >= Standing::warning) return standing_word(standing);
  return standing > Standing::accepted ? "note" : "ok";
}

std::string opening_html(const Opening& opening, Standing standing) {
  std::string html = fmt::format(R"(<section class="verdict {}"><h2>{}: {}</h2>)",
                                 mood_of(standing), opening[0].label, xml_escaped(opening[0].text));
  for (std::size_t index = 1; index < opening.size(); ++index) {
    const OpeningLine& line = opening[index];
    html += fmt::format(
        "\n<p><b>{}:</b> {}</p>", line.label,
        index >= 3 ? marked_up(line.text, xml_escaped, code_html) : xml_escaped(line.text));
  }
  return html + "</section>\n";
}

bool has_charts(const CaptureReport& capture) {
#ifdef RDMASCOPE_WITHOUT_DYGRAPHS
  return false;
#endif
  return !capture.charts.empty() || (capture.timeline && !capture.timeline->bins.empty());
}

std::string capture_html(const CaptureReport& capture, const std::string& anchor,
                         std::size_t sharers) {
  return CaptureHtml{capture, anchor, sharers}.body();
}

}  // namespace rdmascope
