#include "rules/rule.h"

namespace rdmascope::rules {

extern const Rule expectation_unmet{
    .id = "expectation-unmet",
    .severity = Severity::error,
    .meaning = "The capture exceeds a budget of the policy, or lacks an event that it requires.",
    .details =
        "`[budgets]` gives the most that a capture may show of a measure, and `[required]` the "
        "least: an incast test that draws no CNP has not tested congestion control. A budget that "
        "the capture cannot measure is inconclusive; a requirement that it cannot measure is "
        "unmet. "
        "Only the command line applies this rule.",
    .advice =
        "Look among the other findings for the reason. For a missing event, check that the test "
        "provokes it and that the capture point sees both directions."};

}  // namespace rdmascope::rules
