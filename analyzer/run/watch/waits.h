// The requests, storage commands and collectives that are waiting when a window is judged.
#pragma once

#include "model/facts.h"

namespace rdmascope::watch {

/// Whether one is overdue, but not for so long that the rules have surely judged it. A new window
/// might hold nothing that shows it.
bool has_young_wait(const Facts& facts, Nanos now);

/// Leaves out those whose answers may be among the frames that were missed until that time.
void excuse_waits(Facts& facts, Nanos blind_until);

}  // namespace rdmascope::watch
