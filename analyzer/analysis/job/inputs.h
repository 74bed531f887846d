#pragma once

#include "analysis/job/graph.h"

namespace rdmascope::job {

/// Fills in `due` and `next_due` of an island's links.
///
/// No algorithm is assumed. How far a sender ever ran ahead of each input is taken for how far it
/// can, so data is due only once the party has had at least as much input as sufficed before. That
/// errs toward calling a party blocked, and never toward calling it late. In a ring or an
/// all-to-all, a party is also taken to need no more than the others did.
void find_due_times(const Island& island);

}  // namespace rdmascope::job
