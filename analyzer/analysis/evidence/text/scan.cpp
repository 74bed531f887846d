#include "analysis/evidence/text/scan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>

namespace rdmascope::evidence {

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::string_view word = before(text, separators);
    if (!word.empty()) words.push_back(word);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return words;
}

std::string_view after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at == std::string_view::npos ? std::string_view{} : text.substr(at + label.size());
}

std::string_view before(std::string_view text, std::string_view stops) {
  return text.substr(0, text.find_first_of(stops));
}

std::string folded(std::string_view text) {
  std::string letters;
  for (const char letter : text) {
    if (absl::ascii_isalnum(letter)) letters += absl::ascii_tolower(letter);
  }
  return letters;
}

std::string plain_text(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; (at = text.find("\x1b[")) != std::string_view::npos;) {
    plain += text.substr(0, at);
    // The parameters come first, and one letter ends the sequence.
    at += 2;
    while (at < text.size() && text[at] >= '0' && text[at] <= '?') ++at;
    text.remove_prefix(at < text.size() && absl::ascii_isalpha(text[at]) ? at + 1 : at);
  }
  plain += text;
  std::replace(plain.begin(), plain.end(), '\0', ' ');
  return absl::StrReplaceAll(plain, {{"\xc2\xa0", " "}});
}

std::optional<std::uint64_t> leading_number(std::string_view text, int base) {
  if (text.starts_with("0x")) {
    text.remove_prefix(2);
    base = 16;
  }
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, base).ec != std::errc{})
    return std::nullopt;
  return value;
}

std::optional<std::uint64_t> exact_number(std::string_view text) {
  const bool hex = text.starts_with("0x");
  const bool has_commas = !hex && contains(text, ",");
  std::string digits;
  for (std::size_t i = hex ? 2 : 0; i < text.size(); ++i) {
    if (has_commas && (text.size() - i) % 4 == 0) {
      if (text[i] != ',' || i == 0) return std::nullopt;
    } else if (hex ? absl::ascii_isxdigit(text[i]) : absl::ascii_isdigit(text[i])) {
      digits += text[i];
    } else {
      return std::nullopt;
    }
  }
  return leading_number(digits, hex ? 16 : 10);
}

std::optional<Address> leading_address(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF:."));
  while (text.ends_with('.')) text.remove_suffix(1);
  const auto address = Address::parse(std::string{text});
  return address && address->is_set() ? address : std::nullopt;
}

}  // namespace rdmascope::evidence
