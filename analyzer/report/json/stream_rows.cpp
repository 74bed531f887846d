#include "report/json/stream_rows.h"

#include <fmt/format.h>

#include <concepts>
#include <string>

#include "report/json/stream_columns.h"

namespace rdmascope {
namespace {

/// No text in a stream comes from the capture, so none needs escaping.
struct StreamRow {
  bool json;
  std::string text;

  void put_name(std::string_view name) {
    const std::string_view quote = json ? "\"" : "";
    text.append(quote).append(name).append(quote);
  }
  void put(std::unsigned_integral auto number) { text += fmt::format_int{+number}.c_str(); }
  void put(bool flag) { text += flag ? "true" : "false"; }
  void put(double rate) { fmt::format_to(std::back_inserter(text), "{:.0f}", rate); }
  void put(Transport transport) { put_name(transport_name(transport)); }
  void put(Pairing pairing) { put_name(pairing_name(pairing)); }
  void put(Carrier carrier) { put_name(carrier_keys[static_cast<int>(carrier)]); }
  void put(const Address& address) { put_name(address.text()); }
  void put(InSeconds<const Nanos> value) {
    fmt::format_to(std::back_inserter(text), "{}", to_seconds(value.time));
  }
  void put(const std::optional<std::uint32_t>& number) {
    if (number) return put(*number);
    if (json) text += "null";
  }

  const std::string& of(Stream stream, Nanos start) {
    if (!stream.span.empty()) {
      stream.span.first.time -= start;
      stream.span.last.time -= start;
    }
    text.clear();
    visit_stream_columns(std::as_const(stream), [this](std::string_view key, const auto& value) {
      if (!text.empty()) text += json ? ", " : ",";
      if (json) text.append("\"").append(key).append("\": ");
      put(value);
    });
    return text;
  }
};

}  // namespace

void write_streams_json(const Streams& streams, Nanos start, std::ostream& out) {
  StreamRow row{.json = true};
  const char* separator = "\n    {";
  out << '[';
  for (const Stream& stream : streams) {
    out << std::exchange(separator, ",\n    {") << row.of(stream, start) << '}';
  }
  out << ']';
}

void write_streams_csv(const Streams& streams, Nanos start, std::ostream& out) {
  const Stream blank;
  const char* separator = "";
  visit_stream_columns(blank, [&](std::string_view key, const auto&) {
    out << std::exchange(separator, ",") << key;
  });
  out << '\n';
  StreamRow row{.json = false};
  for (const Stream& stream : streams) out << row.of(stream, start) << '\n';
}

}  // namespace rdmascope
