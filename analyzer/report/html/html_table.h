#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// What a row's markup holds beyond its cells.
struct RowMarkup {
  /// The attributes of a link around its first cell; empty for none.
  std::string link;
  /// What a search should find it by, besides its cells.
  std::string words;
};

struct TableMarkup {
  std::string anchor;
  std::size_t most_rows = 0;
  /// For the first rows.
  std::vector<RowMarkup> rows;
  /// The first column holds the ids of streams.
  bool lists_streams = false;
};

/// A titled section that scripts/tables.js makes sortable and, if long, searchable.
std::string html_table(const Table& table, const TableMarkup& markup);

/// The sections of a capture or of a fleet, with their table of contents.
class Contents {
 public:
  explicit Contents(std::string prefix) : prefix_{std::move(prefix)} {}

  /// Adds an entry, and returns an anchor that no other has.
  std::string add(std::string_view title);
  /// Adds an entry for the table and returns its section, unless it has no rows.
  std::string add(const Table& table, TableMarkup markup);
  std::string html() const;

 private:
  std::string prefix_;
  std::vector<std::string> anchors_;
  std::string links_;
};

}  // namespace rdmascope
