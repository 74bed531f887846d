// --log and --counters, for the commands that report on a capture.
#pragma once

#include <string>
#include <vector>

#include "analysis/evidence/evidence.h"
#include "options/arguments.h"
#include "run/pipeline.h"

namespace rdmascope {

OptionGroup evidence_options();
/// Reads HOST[/DEVICE]=BEFORE,AFTER. Throws UsageError.
std::vector<evidence::CounterFiles> counter_files_in(const std::vector<std::string>& words);
/// `paths` and the files that those two options name: what no output may replace.
std::vector<std::string> with_evidence_paths(const Arguments& arguments,
                                             std::vector<std::string> paths = {});
/// Reads those files, complains of what it cannot use, and adds the hosts' QoS settings and QPs to
/// `options`. If there are `errors`, the exit status is 2. Throws UsageError.
evidence::Evidence read_evidence(const Arguments& arguments, RunOptions& options);
/// Reads and complains in the same way, for files that are named otherwise.
evidence::Evidence read_evidence(const std::vector<std::string>& logs,
                                 const std::vector<evidence::CounterFiles>& counters);
/// Their paths, with each folder replaced by the files beneath it.
std::vector<std::string> paths_in(const std::vector<evidence::CounterFiles>& counters);

}  // namespace rdmascope
