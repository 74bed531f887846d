// The options of every command that reads a capture.
#pragma once

#include <string>

#include "options/arguments.h"
#include "run/pipeline.h"

namespace rdmascope {

/// --policy, --filter, --from, --until, --roce-port, --link-speed and --no-crc.
OptionGroup capture_options();
Option policy_option();
/// Read once, since the file may be a pipe. Throws InputError.
const Policy& site_policy(const Arguments& arguments);
/// Loads the policy too. Throws UsageError or InputError.
RunOptions run_options(const Arguments& arguments);

/// Whether the input is a pipe, which may have no end but Ctrl-C.
bool is_endless(const std::string& path);
/// Reads one capture to its end, with a progress bar on a terminal. Throws InputError.
Facts read_facts(const std::string& path, const RunOptions& options);
/// For commands that print no findings: says on standard error if part of the capture went unread.
void warn_if_incomplete(const std::string& path, const Facts& facts);

}  // namespace rdmascope
