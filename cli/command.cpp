#include "command.h"

namespace rdmascope {

#include "command_catalog.inc"

std::span<const Command* const> all_commands() { return command_catalog; }

const Command* find_command(std::string_view name) {
  for (const Command* command : all_commands()) {
    if (command->name == name) return command;
  }
  return nullptr;
}

}  // namespace rdmascope
