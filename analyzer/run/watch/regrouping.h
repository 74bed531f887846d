// Rules group their findings by what a window holds, so one fault may be a pair of hosts at first,
// then "many", then a culprit, each with a key of its own. These tell when two are the same fault.
// Both findings are of one rule.
#pragma once

#include "model/finding.h"

namespace rdmascope::watch {

bool share_a_host(const Finding& a, const Finding& b);

/// Whether one is a group that the other belongs to, or would if one window held both.
bool are_grouped_together(const Finding& a, const Finding& b);

/// Whether `later` is only a part of `earlier`, or has lost its culprit, and adds nothing to it.
bool says_less(const Finding& later, const Finding& earlier);

}  // namespace rdmascope::watch
