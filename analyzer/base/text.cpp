#include "base/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <initializer_list>
#include <numeric>
#include <vector>

namespace rdmascope {
namespace {

/// Three significant digits, with no exponent and no trailing zeros.
std::string three_digits(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string scaled(double value, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  return fmt::format("{} {}", three_digits(value), *unit);
}

/// Length of the printable character that starts `text`, or 0.
std::size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const char32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool invalid = code < lowest || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
                       code == 0xfffe || code == 0xffff;
  const bool redirects = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return invalid || redirects ? 0 : length;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string grouped(std::uint64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(std::uint64_t number, std::string_view noun, std::string_view plural) {
  if (number == 1) return fmt::format("1 {}", noun);
  return plural.empty() ? fmt::format("{} {}s", grouped(number), noun)
                        : fmt::format("{} {}", grouped(number), plural);
}

std::string percent(double part, double whole) {
  const double share = whole > 0 ? 100 * part / whole : 0;
  if (share > 0 && share < 0.001) return "<0.001%";
  if (share > 99 && share < 100) return ">99%";
  return share >= 9.95 ? fmt::format("{:.0f}%", share) : fmt::format("{:.2g}%", share);
}

std::string human_duration(Nanos duration) {
  return scaled(static_cast<double>(duration), {"ns", "µs", "ms", "s"});
}

std::string human_bytes(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB", "TB"}); }

std::string human_rate(double bits_per_second) {
  return scaled(std::round(bits_per_second), {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"});
}

std::string utc_time(Nanos time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(std::time_t{time / second}),
                     time % second / microsecond);
}

std::string listed(std::span<const std::string> items, std::size_t most) {
  if (items.size() <= 1) return items.empty() ? "" : items[0];
  if (items.size() > most) {
    return fmt::format("{} and {} more", fmt::join(items.first(most), ", "),
                       grouped(items.size() - most));
  }
  return fmt::format("{} and {}", fmt::join(items.first(items.size() - 1), ", "), items.back());
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_prefix(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::size_t display_width(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> choices) {
  const auto best = std::min_element(choices.begin(), choices.end(), [word](auto a, auto b) {
    return edit_distance(word, a) < edit_distance(word, b);
  });
  return best == choices.end() ? std::string_view{} : *best;
}

}  // namespace rdmascope
