#include "report/text/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace rdmascope {
namespace {

/// "4,210", "31%", "97.2 Gb/s"; not an address, a range or a phrase.
bool is_quantity(std::string_view cell) {
  if (cell.empty() || cell == "-") return true;
  if (cell[0] == '<' || cell[0] == '>') cell.remove_prefix(1);
  const std::string_view number = cell.substr(0, cell.find_first_not_of("0123456789,."));
  const std::string_view unit = cell.substr(number.size());
  if (number.empty() || std::count(number.begin(), number.end(), '.') > 1) return false;
  return unit.empty() || unit == "%" || (unit[0] == ' ' && unit.size() <= 5);
}

}  // namespace

std::string painted(std::string_view text, Ink ink, const TextStyle& style) {
  constexpr std::string_view codes[] = {"1", "2", "1;31", "1;33", "1;32", "1;34"};
  if (!style.colour) return std::string{text};
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<int>(ink)], text);
}

Ink severity_ink(Severity severity) {
  constexpr Ink inks[] = {Ink::green, Ink::blue, Ink::yellow, Ink::red};
  return inks[static_cast<int>(severity)];
}

std::string wrapped(std::string_view text, std::size_t width, std::string_view lead,
                    std::size_t hang) {
  std::string lines{lead};
  std::size_t column = display_width(lead);
  bool line_is_fresh = true;
  const auto break_line = [&] {
    lines.erase(lines.find_last_not_of(' ') + 1);
    lines.append("\n").append(hang, ' ');
    column = hang;
    line_is_fresh = true;
  };
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \n"));
    if (!line_is_fresh && column + 1 + display_width(word) > width) break_line();
    if (!line_is_fresh) lines += ' ';
    column += display_width(word) + (line_is_fresh ? 0 : 1);
    lines += word;
    line_is_fresh = line_is_fresh && word.empty();
    text.remove_prefix(word.size());
    if (text.starts_with('\n')) break_line();
    if (!text.empty()) text.remove_prefix(1);
  }
  return lines + '\n';
}

bool is_numeric_column(const Table& table, std::size_t column) {
  return std::all_of(table.rows.begin(), table.rows.end(), [&](const auto& row) {
    return column >= row.size() || is_quantity(row[column]);
  });
}

std::string table_text(const Table& table, const TextStyle& style, std::size_t indent,
                       std::size_t most_rows) {
  const std::span rows{table.rows.data(), std::min(most_rows, table.rows.size())};
  std::vector<std::size_t> widths;
  std::vector<bool> numeric;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    std::size_t width = display_width(table.columns[column]);
    for (const auto& row : rows) {
      if (column < row.size()) width = std::max(width, display_width(row[column]));
    }
    widths.push_back(width);
    numeric.push_back(is_numeric_column(table, column));
  }
  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line(indent, ' ');
    for (std::size_t column = 0; column < std::min(cells.size(), widths.size()); ++column) {
      const std::size_t padding = widths[column] - display_width(cells[column]);
      line.append(numeric[column] ? padding : 0, ' ').append(cells[column]);
      line.append(numeric[column] ? 2 : padding + 2, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1);
  };
  std::string text = painted(line_of(table.columns), Ink::dim, style) + '\n';
  for (const auto& row : rows) text.append(line_of(row)).append("\n");
  if (rows.size() < table.rows.size()) {
    text +=
        fmt::format("{:{}}... and {} more\n", "", indent, grouped(table.rows.size() - rows.size()));
  }
  return text;
}

}  // namespace rdmascope
