// Picks words, numbers and addresses out of a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wire/address.h"

namespace rdmascope::evidence {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
/// Without blanks at either end.
std::string_view trimmed(std::string_view text);
/// The pieces between any of `separators`, none of them empty.
std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = " \t");
/// What follows the first `label`; empty without one.
std::string_view after(std::string_view text, std::string_view label);
/// What precedes the first of any of `stops`, or all of `text`.
std::string_view before(std::string_view text, std::string_view stops);
/// Lower-case letters and digits alone, so that spellings of one name compare equal.
std::string folded(std::string_view text);
/// Removes a terminal's colour codes, and turns NULs and a web page's no-break spaces into spaces.
std::string plain_text(std::string_view text);

/// The digits with which `text` begins. A "0x" before them makes them hexadecimal.
std::optional<std::uint64_t> leading_number(std::string_view text, int base = 10);
/// The number that is all of `text`: "4210", "4,210" or "0x1072".
std::optional<std::uint64_t> exact_number(std::string_view text);
/// The address with which `text` begins. All zeros is none.
std::optional<Address> leading_address(std::string_view text);

}  // namespace rdmascope::evidence
