// Lines, paragraphs and tables of fixed-width text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/report.h"

namespace rdmascope {

struct TextStyle {
  bool colour = false;
  /// Paragraphs wrap here. Tables and filters do not wrap.
  std::size_t width = 100;
  /// Every finding, stream and table.
  bool verbose = false;
  /// A person is looking at it, and no program cuts it into lines.
  bool terminal = false;
};

enum class Ink : std::uint8_t { bold, dim, red, yellow, green, blue };

std::string painted(std::string_view text, Ink ink, const TextStyle& style);
Ink severity_ink(Severity severity);

/// Lines of at most `width`, each ending in a newline. The first starts with `lead` and the others
/// with `hang` spaces. A blank line in `text` is kept.
std::string wrapped(std::string_view text, std::size_t width, std::string_view lead,
                    std::size_t hang);

/// Whether a column holds quantities, which line up on the right.
bool is_numeric_column(const Table& table, std::size_t column);
/// The heading and at most `most_rows` rows, without the title.
std::string table_text(const Table& table, const TextStyle& style = {}, std::size_t indent = 0,
                       std::size_t most_rows = SIZE_MAX);

}  // namespace rdmascope
