// Tells a job that finished, or is computing, from one that stopped part-way.
#pragma once

#include "analysis/job/last_state.h"

namespace rdmascope::job {

/// Whether the last collective is whole, and any open calls were posted ahead for the next.
bool is_between_collectives(const LastStates& last);
/// Whether a finished job could look the same as this standstill, for all that the capture shows.
bool may_have_finished(const LastStates& last, const Standstill& stop, const Facts& facts);

}  // namespace rdmascope::job
