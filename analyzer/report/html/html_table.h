#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// A titled section that page.js makes sortable and, if long, searchable; empty for no rows.
/// `links` holds, for each of the first rows, an anchor for its first cell, or nothing.
std::string html_table(const Table& table, std::size_t most_rows,
                       const std::vector<std::string>& links = {});

}  // namespace rdmascope
