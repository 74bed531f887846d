#include "help.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace rdmascope {
namespace {

std::string help_entry(std::string_view term, std::string_view text, std::size_t column,
                       const TextStyle& style) {
  return wrapped(text, style.width, fmt::format("  {:{}}  ", term, column - 4), column);
}

std::string options_help(const Command& command, const TextStyle& style) {
  std::string text;
  for (const OptionGroup& group : command.options) {
    text += '\n' + painted(group.title, Ink::bold, style) + '\n';
    for (const Option& option : group.options) {
      text += help_entry(option_synopsis(option), option_help(option), 26, style);
    }
  }
  return text;
}

}  // namespace

std::string option_synopsis(const Option& option) {
  return fmt::format("{}--{}{}{}", option.letter != 0 ? fmt::format("-{}, ", option.letter) : "",
                     option.name, option.value.empty() ? "" : " ", option.value);
}

std::string option_help(const Option& option) {
  if (option.choices.empty()) return std::string{option.help};
  return fmt::format("One of {}. {}", fmt::join(option.choices, ", "), option.help);
}

std::string program_help(const TextStyle& style) {
  std::string text = fmt::format(
      "rdmascope: {}\n\n"
      "Usage: rdmascope [analyze] CAPTURE... [OPTION...]\n"
      "       rdmascope COMMAND --help\n"
      "       rdmascope --version\n\n{}\n",
      program_summary, painted("Commands", Ink::bold, style));
  for (const Command* command : all_commands()) {
    text += help_entry(command->name, command->summary, 14, style);
  }
  return text + options_help(*find_command("analyze"), style) + '\n' +
         wrapped(exit_status_help, style.width, "Exit status: ", 2);
}

std::string command_help(const Command& command, const TextStyle& style) {
  return fmt::format(
      "Usage: rdmascope {}{}{}{}\n\n{}{}", command.name, command.operands.empty() ? "" : " ",
      command.operands, command.options.empty() ? "" : " [OPTION...]",
      wrapped(command.description, style.width, "", 0), options_help(command, style));
}

}  // namespace rdmascope
