#include "report/sections/sections.h"
#include "report/subnet/subnet_tables.h"

namespace rdmascope {

void add_subnet_section(const Facts& facts, CaptureReport& report) {
  // `rdmascope subnet` lists everything.
  constexpr std::size_t most_rows = 200;
  if (!facts.subnet.model) return;
  const SubnetModel& model = *facts.subnet.model;
  for (std::string& line : subnet_overview(model)) report.overview.push_back(std::move(line));
  for (Table& table : subnet_tables(model, facts.census.span.first.time, most_rows)) {
    if (!table.rows.empty()) report.tables.push_back(std::move(table));
  }
}

}  // namespace rdmascope
