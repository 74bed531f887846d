#pragma once

#include <cstddef>

#include "facts/timeline/pause_recorder.h"
#include "model/facts.h"
#include "model/finding.h"

namespace rdmascope {

/// The data of charts/pauses.js, or null if nothing was paused. `sharers` captures share the page.
Json pause_chart(const Facts& facts, const PauseRecorder& recorded, std::size_t sharers);

}  // namespace rdmascope
