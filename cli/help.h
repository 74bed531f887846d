#pragma once

#include <string>

#include "command.h"
#include "report/text/layout.h"

namespace rdmascope {

inline constexpr std::string_view program_summary =
    "diagnose InfiniBand, RoCE, iWARP and PFC captures";
inline constexpr std::string_view exit_status_help =
    "0 with nothing at or above --fail-on; 1 with findings; 2 for wrong usage, an input that could "
    "not be read at all, or an output that could not be written.";

/// "-o, --output FILE"
std::string option_synopsis(const Option& option);
/// Its help, with its choices.
std::string option_help(const Option& option);

std::string program_help(const TextStyle& style);
std::string command_help(const Command& command, const TextStyle& style);

}  // namespace rdmascope
