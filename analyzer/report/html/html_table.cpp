#include "report/html/html_table.h"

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

std::string html_table(const Table& table, std::size_t most_rows,
                       const std::vector<std::string>& links) {
  if (table.rows.empty()) return "";
  constexpr std::size_t rows_of_a_long_table = 100;
  std::string html = fmt::format(
      R"(<section class="table{}"><h3>{}</h3><div class="scroll"><table><thead><tr>)",
      table.rows.size() >= rows_of_a_long_table ? " long" : "", xml_escaped(table.title));
  std::vector<bool> numeric;
  for (const std::string& column : table.columns) {
    numeric.push_back(is_numeric_column(table, numeric.size()));
    html += fmt::format("<th{}>{}</th>", cell_class("", numeric.back()), xml_escaped(column));
  }
  html += "</tr></thead><tbody>\n";
  const std::size_t shown = std::min(most_rows, table.rows.size());
  for (std::size_t index = 0; index < shown; ++index) {
    const auto& row = table.rows[index];
    html += "<tr>";
    for (std::size_t column = 0; column < std::min(row.size(), numeric.size()); ++column) {
      std::string cell = cell_html(row[column]);
      if (column == 0 && index < links.size() && !links[index].empty()) {
        cell = fmt::format(R"(<a href="#{}">{}</a>)", links[index], cell);
      }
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

}  // namespace rdmascope
