#include "dissect/json_line.h"

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>

#include "model/finding.h"
#include "wire/address.h"

namespace rdmascope {
namespace {

void append_value(const FieldValue& value, std::string& out) {
  const auto end = std::back_inserter(out);
  switch (value.field->display) {
    case Display::flag:
    case Display::marker:
    case Display::group:
      out += value.number != 0 ? "true" : "false";
      break;
    case Display::gid:
      fmt::format_to(end, "\"{}\"", gid_text(value.bytes.data()));
      break;
    case Display::bytes:
      fmt::format_to(end, "\"{:02x}\"", fmt::join(value.bytes, ""));
      break;
    case Display::text:
      out += Json(std::string(value.bytes.begin(), value.bytes.end()))
                 .dump(-1, ' ', false, Json::error_handler_t::replace);
      break;
    case Display::seconds:
      fmt::format_to(end, "{}.{:09}", value.number / second, value.number % second);
      break;
    case Display::decimal:
    case Display::hex:
    case Display::frame:
      out += fmt::format_int{value.number}.c_str();
      break;
  }
}

}  // namespace

void append_json_line(FrameNumber frame, const FieldList& list, std::string& out) {
  absl::btree_map<const Field*, absl::InlinedVector<const FieldValue*, 2>> occurrences;
  for (const FieldValue& value : list.values()) occurrences[value.field].push_back(&value);

  fmt::format_to(std::back_inserter(out), "{{\"frame\": {}", frame);
  for (const FieldValue& value : list.values()) {
    const auto& all = occurrences[value.field];
    const bool inner_heading = value.field->display == Display::group && value.depth != 0;
    if (inner_heading || all.front() != &value) continue;
    out.append(", \"").append(value.field->name).append(all.size() > 1 ? "\": [" : "\": ");
    for (const FieldValue* each : all) {
      if (each != all.front()) out += ", ";
      append_value(*each, out);
    }
    if (all.size() > 1) out += ']';
  }
  out += "}\n";
}

}  // namespace rdmascope
