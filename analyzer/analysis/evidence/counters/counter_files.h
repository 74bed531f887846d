// From a file or a folder, in any form that we read, to a Reading.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/evidence/counters/reading.h"

namespace rdmascope::evidence {

/// Throws InputError if nothing there can be read.
Reading load_reading(const std::string& path);
/// The file itself, or those that load_reading would read beneath a folder.
std::vector<std::string> files_of_reading(const std::string& path);
/// Adds what one file's text says, and returns whether any of it was in a form that we read. Throws
/// InputError.
bool read_counter_file(std::string_view text, const std::string& name, Reading& into);

}  // namespace rdmascope::evidence
