// The options of every command that reads a capture.
#pragma once

#include <string>
#include <vector>

#include "options/arguments.h"
#include "run/pipeline.h"

namespace rdmascope {

struct CaptureReport;

/// --policy, --hosts-file, --filter, --from, --until, --roce-port, --link-speed and --no-crc.
OptionGroup capture_options();
/// --host and --qp. run_options() puts them in the policy, and judging then applies them.
OptionGroup selection_options();
Option policy_option();
/// run_options() reads it.
Option jobs_option();
/// Read once, since the file may be a pipe. Throws InputError.
const Policy& site_policy(const Arguments& arguments);
/// Loads the policy too. Throws UsageError or InputError.
RunOptions run_options(const Arguments& arguments);

/// Complains of each --host or --qp that fits nothing in any of these, and says if there was one.
bool complain_of_selectors(const std::vector<const CaptureReport*>& captures);

/// Whether the input is a pipe, which may have no end but Ctrl-C.
bool is_endless(const std::string& path);
/// Reads one capture to its end, with a progress bar on a terminal. Throws InputError.
Facts read_facts(const std::string& path, const RunOptions& options);
/// For commands that print no findings: says on standard error if part of the capture went unread.
void warn_if_incomplete(const std::string& path, const Facts& facts);

}  // namespace rdmascope
