// The sentences that every format for people shares.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace rdmascope {

/// Of the findings that are not excused; `off` when there is none.
Severity worst_severity(const CaptureReport& capture);
/// "1 error, 2 warnings and 1 note."
std::string verdict(const CaptureReport& capture);
/// "pfc-storm led to ack-timeout and packet-loss.", a sentence for each kind of root cause.
std::vector<std::string> cause_chains(const CaptureReport& capture);
/// "pfc-storm (finding 0)"; empty for a root.
std::string likely_causes(const CaptureReport& capture, const Finding& finding);
/// "out_of_sequence and np_cnp_sent on 192.0.2.1"; empty when the finding names no counter.
std::string counters_to_read(const Finding& finding);
/// "Waived: ticket 12", "In the baseline".
std::string excuse_text(const Excuse& excuse);

}  // namespace rdmascope
