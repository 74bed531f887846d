// What the commands that write a capture have in common.
#pragma once

#include <string>
#include <vector>

#include "options/arguments.h"

namespace rdmascope {

Option pcapng_output_option();
/// What -o names. Throws UsageError without it, or if a terminal would get the bytes.
std::string pcapng_destination(const Arguments& arguments);

/// --join
Option pieces_option();
/// The operands: one capture, or with --join its several files. Throws UsageError.
std::vector<std::string> capture_pieces(const Arguments& arguments);

}  // namespace rdmascope
