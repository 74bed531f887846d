#pragma once

#include <span>
#include <vector>

#include "analysis/job/job_facts.h"
#include "analysis/job/stream_logs.h"
#include "model/facts.h"

namespace rdmascope::job {

/// The jobs in these messages, the largest first. `views` is empty for a lone capture.
std::vector<Job> rebuild_jobs(const StreamLogs& logs, const Facts& facts,
                              std::span<const View> views);

}  // namespace rdmascope::job
