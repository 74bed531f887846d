// Lines of an address and its names, as in /etc/hosts.
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "rules/policy/policy.h"

namespace rdmascope {

void parse_hosts_file(std::string_view contents, const std::string& name, Policy& policy) {
  constexpr std::size_t longest_name = 255;
  std::string text{contents.substr(contents.starts_with("\xef\xbb\xbf") ? 3 : 0)};
  // Text that was pasted from a page may have no-break spaces.
  for (auto at = text.find("\xc2\xa0"); at != std::string::npos; at = text.find("\xc2\xa0", at))
    text[at] = text[at + 1] = ' ';
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  const std::vector<std::string> lines = absl::StrSplit(text, line_end);
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string line = lines[index].substr(0, lines[index].find('#'));
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r\f\v"), absl::SkipEmpty{});
    if (words.empty()) continue;
    const auto refusal = [&](const std::string& cause) {
      return InputError{fmt::format("{}:{}: {}", name, index + 1, cause)};
    };
    // A link-local address may carry its zone, as in fe80::1%eth0.
    const std::optional<Address> address = Address::parse(words[0].substr(0, words[0].find('%')));
    if (!address) {
      throw refusal(fmt::format(
          "\"{}\" is not an address; a line is an address and its names, as in \"192.0.2.1 gpu01\"",
          printable(words[0].substr(0, 64))));
    }
    if (words.size() == 1) throw refusal(address->text() + " has no name");
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i].size() > longest_name) throw refusal("a name may have at most 255 bytes");
      if (!policy.host_names.emplace(*address, words[i]).second)
        policy.host_aliases.emplace_back(words[i], *address);
    }
  }
}

}  // namespace rdmascope
