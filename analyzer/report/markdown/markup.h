#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/report.h"

namespace rdmascope {

/// One line of plain text that renders as itself, in a table cell too.
std::string markdown_escaped(std::string_view text);
/// The same for our own prose, where `code` keeps its meaning.
std::string markdown_prose(std::string_view text);
/// A code span that no backtick in `text` can end.
std::string markdown_code(std::string_view text);
/// At most `most_rows` rows, without the title.
std::string markdown_table(const Table& table, std::size_t most_rows = SIZE_MAX);

}  // namespace rdmascope
