#include "documents/completion.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "command.h"
#include "rules/rule.h"

namespace rdmascope {
namespace {

std::string rule_words() {
  std::vector<std::string_view> ids;
  for (const Rule* rule : all_rules()) ids.push_back(rule->id);
  return fmt::format("{}", fmt::join(ids, " "));
}

std::vector<const Option*> options_of(const Command& command) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : command.options) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

std::string spellings(const Option& option, std::string_view separator) {
  return option.letter == 0 ? fmt::format("--{}", option.name)
                            : fmt::format("--{}{}-{}", option.name, separator, option.letter);
}

std::string bash_value(const Option& option) {
  if (option.value == "FILE") return "files=1";
  if (option.value == "DEVICE")
    return "words=$(ls /sys/class/net /sys/class/infiniband 2>/dev/null | grep -v :)";
  return fmt::format("words='{}'", fmt::join(option.choices, " "));
}

std::string bash_command(const Command& command) {
  std::string names = "--help";
  std::string values;
  for (const Option* option : options_of(command)) {
    names += fmt::format(" --{}", option->name);
    if (!option->value.empty())
      values += fmt::format("        {}) {} ;;\n", spellings(*option, "|"), bash_value(*option));
  }
  const std::string operands = command.operand_kind == OperandKind::file ? "files=1"
                               : command.operand_kind == OperandKind::rule
                                   ? fmt::format("words='{}'", rule_words())
                                   : ":";
  return fmt::format(
      "    {})\n      case $previous in\n{}        *) if [[ $current == -* ]]; then words='{}'; "
      "else {}; fi ;;\n"
      "      esac ;;\n",
      command.name, values, names, operands);
}

std::string zsh_quoted(std::string_view text) {
  return absl::StrReplaceAll(std::string{text},
                             {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string zsh_option(const Option& option) {
  const std::string action = option.value == "FILE"     ? "_files"
                             : option.value == "DEVICE" ? "_net_interfaces"
                             : option.choices.empty()
                                 ? " "
                                 : fmt::format("({})", fmt::join(option.choices, " "));
  const bool flag = option.value.empty();
  const std::string tail =
      fmt::format("[{}]{}", zsh_quoted(option.help.substr(0, option.help.find(". "))),
                  flag ? "" : fmt::format(":{}:{}", option.value, action));
  std::string specs = fmt::format(" \\\n        '{}--{}{}{}'", option.repeatable ? "*" : "",
                                  option.name, flag ? "" : "=", tail);
  if (option.letter != 0)
    specs += fmt::format(" \\\n        '-{}{}{}'", option.letter, flag ? "" : "+", tail);
  return specs;
}

std::string zsh_command(const Command& command) {
  std::string specs;
  for (const Option* option : options_of(command)) specs += zsh_option(*option);
  if (command.operand_kind == OperandKind::file) specs += " \\\n        '*:file:_files'";
  if (command.operand_kind == OperandKind::rule)
    specs += fmt::format(" \\\n        ':rule:({})'", rule_words());
  return fmt::format("    {})\n      _arguments '--help[Show help]'{} ;;\n", command.name, specs);
}

}  // namespace

std::string bash_completion() {
  std::vector<std::string_view> names;
  std::string cases;
  for (const Command* command : all_commands()) {
    names.push_back(command->name);
    cases += bash_command(*command);
  }
  return fmt::format(R"sh(# shellcheck shell=bash
_rdmascope() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}}
  local commands='{}' command=analyze words='' files=''
  # The shell splits --option=value into three words.
  [[ $current == = ]] && current=''
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD-2]}}
  [[ $COMP_CWORD -gt 1 && " $commands " == *" ${{COMP_WORDS[1]}} "* ]] && command=${{COMP_WORDS[1]}}
  case $command in
{}  esac
  [[ $COMP_CWORD == 1 ]] && words+=" $commands --version"
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current"; [[ -n $files ]] && compgen -f -- "$current")
}}
complete -o filenames -F _rdmascope rdmascope
)sh",
                     fmt::join(names, " "), cases);
}

std::string zsh_completion() {
  std::string commands;
  std::string cases;
  for (const Command* command : all_commands()) {
    commands += fmt::format("    '{}:{}'\n", command->name, zsh_quoted(command->summary));
    cases += zsh_command(*command);
  }
  return fmt::format(R"sh(#compdef rdmascope
_rdmascope() {{
  local command=analyze
  local -a commands=(
{}  )
  if (( CURRENT == 2 )); then
    _describe command commands
  elif (( ${{commands[(I)${{(b)words[2]}}:*]}} )); then
    command=$words[2]
    shift words
    (( CURRENT-- ))
  fi
  case $command in
{}  esac
}}
_rdmascope "$@"
)sh",
                     commands, cases);
}

}  // namespace rdmascope
