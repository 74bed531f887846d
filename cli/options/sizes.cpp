#include "options/sizes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <cmath>

#include "options/arguments.h"

namespace rdmascope {

std::uint64_t size_option(std::string_view name, const std::string& text) {
  std::string rest = absl::AsciiStrToLower(text);
  std::erase(rest, ' ');
  const auto take = [&](char letter) {
    const bool found = rest.ends_with(letter);
    if (found) rest.pop_back();
    return found;
  };
  take('b');
  const bool binary = take('i');
  constexpr std::string_view prefixes = "kmgt";
  std::size_t power = 0;
  for (std::size_t i = 0; i < prefixes.size() && power == 0; ++i)
    power = take(prefixes[i]) ? i + 1 : 0;
  double number = 0;
  if (absl::SimpleAtod(rest, &number) && (power != 0 || !binary)) {
    const double bytes = number * std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(power));
    if (bytes >= 1 && bytes <= 1e18) return static_cast<std::uint64_t>(bytes);
  }
  throw UsageError{
      fmt::format("--{} takes a size such as 500M, 4G or 64MiB, not '{}'", name, text)};
}

}  // namespace rdmascope
