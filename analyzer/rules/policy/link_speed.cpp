#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "rules/policy/policy.h"

namespace rdmascope {

std::uint64_t parse_link_speed(const std::string& text) {
  const auto refuse = [&](std::string_view why) {
    return InputError{fmt::format("the link speed \"{}\" {}; write it as 100G or 100 Gb/s",
                                  printable(text), why)};
  };
  const std::size_t unit_at = std::min(text.find_first_not_of("0123456789. \t"), text.size());
  double number = 0;
  if (!absl::SimpleAtod(text.substr(0, unit_at), &number)) throw refuse("is not a number");

  std::string unit = text.substr(unit_at);
  for (const std::string_view space : {" ", "\t", "\u00a0", "\u202f"}) {
    for (std::size_t at = 0; (at = unit.find(space)) != std::string::npos;) {
      unit.erase(at, space.size());
    }
  }
  const bool in_bytes = unit.ends_with("B") || unit.ends_with("B/s") || unit.ends_with("Bps");
  if (in_bytes) throw refuse("may mean bytes or bits");
  absl::AsciiStrToLower(&unit);
  const std::size_t prefix = unit.empty() ? unit.npos : std::string_view{"kmgt"}.find(unit[0]);
  if (prefix != unit.npos) {
    number *= std::pow(1000.0, static_cast<double>(prefix + 1));
    unit.erase(0, 1);
  } else if (unit.empty() && number < 1e8) {
    // ethtool counts in Mb/s, and ibstat in Gb/s.
    throw refuse("needs a unit");
  }
  constexpr std::string_view suffixes[] = {"",      "b",      "e",     "be",      "ig",
                                           "ige",   "bit",    "bits",  "bps",     "b/s",
                                           "bit/s", "bits/s", "b/sec", "bit/sec", "bits/sec"};
  if (std::find(std::begin(suffixes), std::end(suffixes), unit) == std::end(suffixes)) {
    throw refuse("has an unknown unit");
  }
  if (number < 1e6 || number > 1e14) throw refuse("is not between 1 Mb/s and 100 Tb/s");
  return static_cast<std::uint64_t>(std::llround(number));
}

}  // namespace rdmascope
