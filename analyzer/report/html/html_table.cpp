#include "report/html/html_table.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/text/layout.h"
#include "report/xml_text.h"

namespace rdmascope {
namespace {

std::string cell_html(const std::string& cell) {
  const std::string_view mood = cell == "FAIL" || cell == "error" || cell == "unreadable" ? "error"
                                : cell == "warning"              ? "warning"
                                : cell == "pass" || cell == "ok" ? "ok"
                                                                 : "";
  return mood.empty() ? xml_escaped(cell)
                      : fmt::format(R"(<span class="badge {}">{}</span>)", mood, cell);
}

std::string_view cell_class(const std::string& cell, bool numeric) {
  constexpr std::size_t longest_unwrapped = 44;
  return numeric ? " class=n" : display_width(cell) > longest_unwrapped ? " class=prose" : "";
}

}  // namespace

std::string html_table(const Table& table, const TableMarkup& markup) {
  constexpr std::size_t rows_of_a_long_table = 100;
  std::string html = fmt::format(
      R"(<section class="table{0}{1}" id="{2}"><h3>{3}</h3>)"
      R"(<div class="scroll" tabindex="0" role="group" aria-label="{3}"><table><thead><tr>)",
      table.rows.size() >= rows_of_a_long_table ? " long" : "",
      markup.lists_streams ? " streams" : "", markup.anchor, xml_escaped(table.title));
  std::vector<bool> numeric;
  for (const std::string& column : table.columns) {
    numeric.push_back(is_numeric_column(table, numeric.size()));
    html += fmt::format("<th{}>{}</th>", cell_class("", numeric.back()), xml_escaped(column));
  }
  html += "</tr></thead><tbody>\n";
  const std::size_t shown = std::min(markup.most_rows, table.rows.size());
  for (std::size_t index = 0; index < shown; ++index) {
    const auto& row = table.rows[index];
    const RowMarkup extra = index < markup.rows.size() ? markup.rows[index] : RowMarkup{};
    html += extra.words.empty() ? "<tr>"
                                : fmt::format(R"(<tr data-words="{}">)", xml_escaped(extra.words));
    for (std::size_t column = 0; column < std::min(row.size(), numeric.size()); ++column) {
      std::string cell = cell_html(row[column]);
      if (column == 0 && !extra.link.empty()) cell = fmt::format("<a {}>{}</a>", extra.link, cell);
      html += fmt::format("<td{}>{}</td>", cell_class(row[column], numeric[column]), cell);
    }
    html += "</tr>\n";
  }
  html += "</tbody></table></div>";
  if (shown < table.rows.size()) {
    html += fmt::format(R"(<p class="aside">And {} more, which the JSON report has.</p>)",
                        grouped(table.rows.size() - shown));
  }
  return html + "</section>\n";
}

std::string Contents::add(std::string_view title) {
  std::string anchor = prefix_ + '-';
  for (const char letter : title)
    anchor += absl::ascii_isalnum(letter) ? absl::ascii_tolower(letter) : '-';
  while (std::find(anchors_.begin(), anchors_.end(), anchor) != anchors_.end()) anchor += '-';
  links_ += fmt::format(R"(<a href="#{}">{}</a> )", anchor, xml_escaped(title));
  return anchors_.emplace_back(std::move(anchor));
}

std::string Contents::add(const Table& table, TableMarkup markup) {
  if (table.rows.empty()) return "";
  markup.anchor = add(markup.lists_streams ? "Streams" : table.title);
  return html_table(table, markup);
}

std::string Contents::html() const {
  return fmt::format("<nav class=\"contents\" aria-label=\"Contents\">{}</nav>\n", links_);
}

}  // namespace rdmascope
