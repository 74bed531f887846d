// Options as data, so that parsing, help, the man page and completion share one description.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rdmascope {

/// A command line that makes no sense. The user is pointed to --help.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  /// Without the dashes.
  std::string_view name;
  /// What its value is called: "FILE", "N". Empty for a flag.
  std::string_view value;
  std::string_view help;
  char letter = 0;
  /// If any, the only values allowed.
  std::vector<std::string_view> choices;
  bool repeatable = false;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

class Arguments {
 public:
  /// Throws UsageError.
  Arguments(std::span<const OptionGroup> groups, const std::vector<std::string>& words);

  const std::vector<std::string>& operands() const { return operands_; }
  /// Throws UsageError unless there is exactly one. `what` is "capture file".
  const std::string& only_operand(std::string_view what) const;

  bool has(std::string_view name) const { return values_.contains(name); }
  std::string text(std::string_view name, std::string_view otherwise = {}) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// Throws UsageError for anything but a whole number in the range.
  std::optional<std::uint64_t> number(std::string_view name, std::uint64_t least = 0,
                                      std::uint64_t most = UINT64_MAX) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

/// Reads decimal or 0x hexadecimal, for the option `name`. Throws UsageError.
std::uint64_t whole_number(std::string_view name, std::string_view text, std::uint64_t least,
                           std::uint64_t most);

}  // namespace rdmascope
