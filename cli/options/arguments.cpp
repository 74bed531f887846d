#include "options/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <charconv>

#include "base/text.h"

namespace rdmascope {
namespace {

namespace po = boost::program_options;

using KnownOptions = std::map<std::string_view, const Option*>;

[[noreturn]] void refuse_unknown(std::string_view typed, const KnownOptions& known) {
  std::vector<std::string_view> names{"help"};
  for (const auto& entry : known) names.push_back(entry.first);
  std::string_view word = typed.substr(0, typed.find('='));
  word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
  if (word.size() < 2) throw UsageError{fmt::format("there is no option {}", typed)};
  throw UsageError{
      fmt::format("there is no option {}; did you mean --{}?", typed, nearest(word, names))};
}

std::vector<po::option> split_options(const KnownOptions& known,
                                      const std::vector<std::string>& words) {
  po::options_description description;
  for (const auto& [name, option] : known) {
    const std::string names =
        option->letter != 0 ? fmt::format("{},{}", name, option->letter) : std::string{name};
    description.add_options()(names.c_str(), new po::untyped_value{option->value.empty()});
  }
  // An abbreviation that works today would break when an option is added.
  constexpr int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser{words}.options(description).style(style).run().options;
  } catch (const po::unknown_option& error) {
    refuse_unknown(error.get_option_name(), known);
  } catch (const po::error& error) {
    throw UsageError{error.what()};
  }
}

void check_value(const Option& option, const std::string& value, const KnownOptions& known) {
  if (option.value.empty()) return;
  if (value.empty() || (value.starts_with("--") && known.contains(value.substr(2)))) {
    throw UsageError{fmt::format("--{} needs a value: {}", option.name, option.value)};
  }
  const auto& choices = option.choices;
  if (!choices.empty() && std::find(choices.begin(), choices.end(), value) == choices.end()) {
    throw UsageError{fmt::format("--{} is one of {}, not '{}'; did you mean {}?", option.name,
                                 fmt::join(choices, ", "), value, nearest(value, choices))};
  }
}

}  // namespace

Arguments::Arguments(std::span<const OptionGroup> groups, const std::vector<std::string>& words) {
  KnownOptions known;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) known[option.name] = &option;
  }
  for (const po::option& given : split_options(known, words)) {
    std::string value = given.value.empty() ? "" : given.value[0];
    if (given.string_key.empty()) {
      operands_.push_back(std::move(value));
      continue;
    }
    const Option& option = *known.at(given.string_key);
    check_value(option, value, known);
    auto& values = values_[given.string_key];
    if (!values.empty() && !option.repeatable && values[0] != value) {
      throw UsageError{
          fmt::format("--{} is given twice, as '{}' and '{}'", option.name, values[0], value)};
    }
    values.push_back(std::move(value));
  }
}

const std::string& Arguments::only_operand(std::string_view what) const {
  if (operands_.empty()) throw UsageError{fmt::format("name a {}", what)};
  if (operands_.size() > 1) {
    throw UsageError{fmt::format("name one {}, not {}", what, operands_.size())};
  }
  return operands_[0];
}

std::string Arguments::text(std::string_view name, std::string_view otherwise) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::string{otherwise} : found->second[0];
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::optional<std::uint64_t> Arguments::number(std::string_view name, std::uint64_t least,
                                               std::uint64_t most) const {
  if (!has(name)) return std::nullopt;
  return whole_number(name, text(name), least, most);
}

std::uint64_t whole_number(std::string_view name, std::string_view text, std::uint64_t least,
                           std::uint64_t most) {
  const bool hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  std::uint64_t value = 0;
  const auto result = std::from_chars(text.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
  if (result.ec == std::errc{} && result.ptr == end && value >= least && value <= most)
    return value;
  const std::string range = most == UINT64_MAX ? fmt::format("of at least {}", least)
                                               : fmt::format("from {} to {}", least, most);
  throw UsageError{fmt::format("--{} takes a whole number {}, not '{}'", name, range, text)};
}

}  // namespace rdmascope
