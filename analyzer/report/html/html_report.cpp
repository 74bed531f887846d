#include "report/html/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/html/capture_html.h"
#include "report/html/chart_data.h"
#include "report/html/html_table.h"
#include "report/ranking.h"
#include "report/story.h"
#include "report/tables.h"
#include "report/xml_text.h"
#include "version.h"

namespace rdmascope {
namespace {

#include "dygraphs_script.inc"
#include "page_script.inc"
#include "report_style.inc"

constexpr std::size_t most_fleet_rows = 600;
constexpr std::size_t most_listed_captures = 3000;

std::string single_html(const CaptureReport& capture) {
  if (capture.error.empty())
    return R"(<div class="capture" id="capture">)" + capture_html(capture, "capture", 1) + "</div>";
  return fmt::format(
      R"(<section class="verdict error"><h2>Could not be read.</h2><p>{}</p></section>)",
      xml_escaped(printable(capture.error)));
}

/// The page of many captures: the causes and hosts to look at, each leading to a capture.
class FleetHtml {
 public:
  explicit FleetHtml(const Report& report)
      : report_{report}, ranking_{rank_trouble(report)}, worst_first_{worst_first(report)} {}

  std::string body() {
    TableMarkup hosts{.most_rows = most_fleet_rows};
    TableMarkup causes{.most_rows = most_fleet_rows};
    // The summary lists the unreadable ones first.
    TableMarkup captures{.most_rows = most_listed_captures};
    const std::size_t unreadable = report_.captures.size() - worst_first_.size();
    captures.rows.resize(unreadable);
    // The worst hosts and causes have the first claim on the captures that the page has room for.
    for (const RankedHost& host : ranking_.hosts) {
      if (told_.size() < most_captures_on_a_page / 2) told_.insert(capture_about(host));
    }
    for (const RankedCause& cause : ranking_.causes)
      causes.rows.push_back({link_to(worst_of(cause.captures))});
    for (const CaptureReport* capture : worst_first_) captures.rows.push_back({link_to(capture)});
    for (std::size_t row = 0; row < std::min(ranking_.hosts.size(), most_fleet_rows); ++row)
      hosts.rows.push_back({link_to(capture_about(ranking_.hosts[row]))});

    Contents contents{"fleet"};
    std::string html = contents.add(host_table(ranking_), std::move(hosts));
    html += contents.add(cause_table(ranking_), std::move(causes));
    html += contents.add(summary_table(report_), std::move(captures));
    const std::string_view title =
        told_.size() == worst_first_.size() ? "Each capture" : "The worst captures";
    const std::string anchor = contents.add(title);
    const Standing worst =
        unreadable == 0 && !worst_first_.empty() ? standing_of(*worst_first_[0]) : Standing::error;
    return fmt::format(R"(<div class="fleet" id="fleet">{}{}{}</div><h3 id="{}">{}</h3>{})",
                       opening_html(opening_of(report_), worst), contents.html(), html, anchor,
                       title, stories_html());
  }

 private:
  std::size_t index_of(const CaptureReport* capture) const {
    return static_cast<std::size_t>(capture - report_.captures.data());
  }

  const CaptureReport* worst_of(const std::set<std::size_t>& indexes) const {
    return *std::find_if(worst_first_.begin(), worst_first_.end(), [&](const CaptureReport* each) {
      return indexes.contains(index_of(each));
    });
  }

  /// The capture that says most against the host.
  const CaptureReport* capture_about(const RankedHost& host) const {
    const auto weight = [&](std::size_t index) {
      const CaptureReport& capture = report_.captures[index];
      std::tuple<bool, Severity, std::size_t, Nanos> sum{false, Severity::off, 0, 0};
      auto& [blamed, worst, count, time_lost] = sum;
      const auto names_it = [&](const std::vector<Address>& hosts) {
        return std::find(hosts.begin(), hosts.end(), host.address) != hosts.end();
      };
      for (const Finding& finding : capture.findings) {
        const bool blames = finding.culprit && names_it(finding.culprit->hosts);
        if (!capture.fails(finding, Severity::warning) || !(blames || names_it(finding.hosts)))
          continue;
        blamed = blamed || blames;
        worst = std::max(worst, finding.severity);
        ++count;
        add_time(time_lost, finding.time_lost);
      }
      return sum;
    };
    return &report_.captures[*std::max_element(
        host.captures.begin(), host.captures.end(),
        [&](std::size_t a, std::size_t b) { return weight(a) < weight(b); })];
  }

  /// Gives that capture's story a place on the page. Empty if there is none left.
  std::string link_to(const CaptureReport* capture) {
    if (told_.size() < most_captures_on_a_page) told_.insert(capture);
    return told_.contains(capture) ? fmt::format(R"(href="#capture-{}")", index_of(capture)) : "";
  }

  std::string stories_html() const {
    std::string html;
    for (const CaptureReport* capture : worst_first_) {
      if (!told_.contains(capture)) continue;
      const std::string anchor = fmt::format("capture-{}", index_of(capture));
      html += fmt::format(
          R"(<details class="capture" id="{}"><summary>{} <span class="badge {}">{}</span></summary>)"
          R"(<p><a class="up" href="#fleet">↑ Back to all hosts and captures</a></p>{}</details>)",
          anchor, xml_escaped(capture_label(*capture)), mood_of(standing_of(*capture)),
          verdict(*capture), capture_html(*capture, anchor, told_.size()));
    }
    return html;
  }

  const Report& report_;
  Ranking ranking_;
  std::vector<const CaptureReport*> worst_first_;
  std::set<const CaptureReport*> told_;
};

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
      << report_style << "</style></head>\n<body><header id=\"top\"><h1>" << title
      << R"(</h1><span class="aside">rdmascope )" << version << "</span></header>\n<main>"
      << (single ? single_html(report.captures[0]) : FleetHtml{report}.body())
      << R"(</main><a class="top" href="#top" aria-label="Back to the top">↑</a>)" << '\n';
  if (std::any_of(report.captures.begin(), report.captures.end(), has_charts)) {
    // Without its last line, which would have a debugger fetch a source map.
    out << "<script>" << dygraphs_script.substr(0, dygraphs_script.rfind("//# sourceMappingURL"))
        << "</script>\n";
  }
  out << "<script>\n" << page_script << "</script>\n</body></html>\n";
}

}  // namespace rdmascope
