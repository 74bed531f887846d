// The options of every command that reads a capture.
#pragma once

#include <string>

#include "options/arguments.h"
#include "run/pipeline.h"

namespace rdmascope {

/// --policy, --filter, --from, --until, --roce-port, --link-speed and --no-crc.
OptionGroup capture_options();
/// Loads the policy too. Throws UsageError or InputError.
RunOptions run_options(const Arguments& arguments);

/// Reads one capture to its end, with a progress bar on a terminal. Throws InputError.
Facts read_facts(const std::string& path, const RunOptions& options);
/// For commands that print no findings: says on standard error if part of the capture went unread.
void warn_if_incomplete(const std::string& path, const Facts& facts);

}  // namespace rdmascope
