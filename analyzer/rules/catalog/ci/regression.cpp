#include "rules/rule.h"

namespace rdmascope::rules {

extern const Rule regression{
    .id = "regression",
    .severity = Severity::error,
    .meaning = "A warning or an error is new since the report that --baseline names, or has grown.",
    .details =
        "Findings are compared by rule and hosts, never by QP number, PSN or frame. A finding is "
        "new if the baseline lacks its rule, or saw its hosts free of it. It is worse if its "
        "severity rose, or if its events, its time lost or the streams that it touches grew, both "
        "in number and as a share of the capture. Findings that are neither are still reported, "
        "and do not fail the run. Notes are never a regression.",
    .advice =
        "Fix the finding that this one names. If the change is expected, save this run's JSON "
        "report as the new baseline, or add a waiver to the policy.",
    .thresholds = {
        {"growth_factor", 1.5, "A quantity that grows by more than this factor is worse."},
        {"least_time_lost_ms", 1, "A smaller rise in time lost is noise."}}};

}  // namespace rdmascope::rules
