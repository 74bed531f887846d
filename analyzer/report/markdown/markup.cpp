#include "report/markdown/markup.h"

#include <fmt/format.h>

#include <cctype>

#include "base/text.h"
#include "report/text/layout.h"

namespace rdmascope {
namespace {

bool is_alphanumeric_at(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

/// Whether the character would start a list, a rule or a heading's underline.
bool starts_block(std::string_view text, std::size_t at) {
  if (at == 0) return text.size() > 1 && (text[0] == '-' || text[0] == '+' || text[0] == '=');
  return (text[at] == '.' || text[at] == ')') && text.find_first_not_of("0123456789") == at &&
         text.substr(at + 1, 1) == " ";
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) row += ' ' + markdown_escaped(cell) + " |";
  return row + '\n';
}

}  // namespace

std::string markdown_escaped(std::string_view text) {
  constexpr std::string_view special = "\\`*_[]|#~$@";
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    // Entities, since not every dialect lets a backslash escape HTML.
    if (letter == '<' || letter == '>' || letter == '&') {
      result += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : "&amp;";
      continue;
    }
    const bool within_word = is_alphanumeric_at(text, at - 1) && is_alphanumeric_at(text, at + 1);
    const bool marks_up =
        special.find(letter) != std::string::npos && !(letter == '_' && within_word);
    if (marks_up || starts_block(text, at)) result += '\\';
    result += letter == '\n' ? ' ' : letter;
  }
  return result;
}

std::string markdown_prose(std::string_view text) {
  std::string result;
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') in_code = !in_code;
    if (!in_code && (letter == '<' || letter == '*')) result += '\\';
    result += letter;
  }
  return result;
}

std::string markdown_code(std::string_view text) {
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", text);
}

std::string markdown_table(const Table& table, std::size_t most_rows) {
  std::string text = markdown_row(table.columns) + '|';
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    text += is_numeric_column(table, column) ? "--:|" : "---|";
  }
  text += '\n';
  const std::size_t shown = std::min(most_rows, table.rows.size());
  for (std::size_t row = 0; row < shown; ++row) text += markdown_row(table.rows[row]);
  if (shown < table.rows.size())
    text += fmt::format("\nAnd {} more.\n", grouped(table.rows.size() - shown));
  return text;
}

}  // namespace rdmascope
