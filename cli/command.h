#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "options/arguments.h"

namespace rdmascope {

inline constexpr int exit_clean = 0;
inline constexpr int exit_findings = 1;
inline constexpr int exit_trouble = 2;

/// What a command's operands are, for shell completion.
enum class OperandKind : std::uint8_t { file, rule, none };

/// One file under commands/ defines one of these in rdmascope::commands, named as the file is. Its
/// text feeds --help, the man page and shell completion.
struct Command {
  std::string_view name;
  /// "CAPTURE..."
  std::string_view operands;
  /// A line, with no full stop.
  std::string_view summary;
  std::string_view description;
  std::vector<OptionGroup> options;
  /// Returns the exit status. May throw UsageError or InputError.
  int (*run)(const Arguments&) = nullptr;
  OperandKind operand_kind = OperandKind::file;
};

/// By name.
std::span<const Command* const> all_commands();
const Command* find_command(std::string_view name);

}  // namespace rdmascope
