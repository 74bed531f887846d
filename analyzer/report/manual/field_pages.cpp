#include "report/manual/field_pages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "dissect/describe.h"
#include "report/markdown/markup.h"

namespace rdmascope {
namespace {

std::string field_type(const Field& field) {
  switch (field.display) {
    case Display::decimal:
    case Display::hex:
      return "number";
    case Display::flag:
      return "true or false";
    case Display::marker:
      return "present or absent";
    case Display::gid:
      return "GID";
    case Display::bytes:
      return "bytes";
    case Display::text:
      return "text";
    case Display::frame:
      return "frame number";
    case Display::seconds:
      return "seconds";
    case Display::group:
      break;
  }
  return "heading";
}

/// A few values are worth listing; a hundred opcodes are not.
std::string field_values(const Field& field) {
  constexpr std::size_t most_listed = 8;
  if (field.names.empty() || field.names.size() > most_listed) return "";
  std::vector<std::string> values;
  for (const ValueName& entry : field.names)
    values.push_back(fmt::format("{} {}", entry.value, entry.name));
  return fmt::format(": {}", fmt::join(values, ", "));
}

}  // namespace

Table field_table() {
  Table table{"Fields", {"Field", "Type", "Meaning"}};
  for (const Field* field : field_catalog().fields()) {
    table.rows.push_back({field->name, field_type(*field), field->title + field_values(*field)});
  }
  return table;
}

std::string fields_markdown() {
  std::string text =
      "# Fields\n\n"
      "Wireshark's display filters and `rdmascope decode` use the same names. `rdma` matches "
      "every\n"
      "frame that is decoded, and a heading matches the frames that have its header.\n"
      "`rdmascope fields --format markdown` writes this page.\n\n"
      "| Field | Type | Meaning |\n|---|---|---|\n";
  for (const auto& row : field_table().rows) {
    const std::string_view weight = row[1] == "heading" ? "**" : "";
    text += fmt::format("| `{0}` | {1} | {2}{3}{2} |\n", row[0], row[1], weight,
                        markdown_escaped(row[2]));
  }
  return text;
}

}  // namespace rdmascope
