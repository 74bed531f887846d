#pragma once

#include <string_view>

#include "report/text/layout.h"

namespace rdmascope {

/// A terminal that understands escape sequences.
bool is_terminal(int descriptor);
/// Such a terminal, unless NO_COLOR is set.
bool wants_colour(int descriptor);
/// 100 for anything but a terminal.
std::size_t terminal_width(int descriptor);
/// Colour and width to suit standard output.
TextStyle standard_output_style();
/// Prints "rdmascope: MESSAGE" on standard error.
void complain(std::string_view message);

}  // namespace rdmascope
