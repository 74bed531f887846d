#include "report/subnet/subnet_text.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "report/subnet/subnet_tables.h"
#include "rules/rule.h"

namespace rdmascope {

void write_titled_tables(const std::vector<Table>& tables, const TextStyle& style,
                         std::ostream& out) {
  const char* gap = "";
  for (const Table& table : tables) {
    if (table.rows.empty() && &table != &tables.front()) continue;
    out << std::exchange(gap, "\n") << painted(table.title, Ink::bold, style) << '\n';
    out << (table.rows.empty() ? "  None in this capture.\n" : table_text(table, style, 2));
  }
}

void write_whole_subnet(const CaptureReport& capture, const SubnetModel& model,
                        const TextStyle& style, std::ostream& out) {
  out << painted(printable(capture.path), Ink::bold, style) << '\n';
  for (const std::string& line : capture.overview) out << wrapped(line, style.width, "  ", 2);
  if (!model.traffic.empty()) {
    out << '\n';
    write_titled_tables(subnet_tables(model, capture.span.first.time, SIZE_MAX), style, out);
  } else {
    out << wrapped(
        "It holds no InfiniBand management packets. Capture the subnet manager's link during a "
        "sweep, or any link while ibnetdiscover runs on it.",
        style.width, "  ", 2);
  }
  if (!capture.findings.empty()) out << '\n' << findings_text(capture, style);
  for (const Inconclusive& check : capture.inconclusive) {
    const Rule* rule = find_rule(check.rule);
    if (rule == nullptr || rule->reads != topic::subnet) continue;
    out << '\n'
        << wrapped(fmt::format("Cannot tell ({}): {}", check.rule, check.reason), style.width, "",
                   2);
  }
}

}  // namespace rdmascope
