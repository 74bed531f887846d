#pragma once

#include "rules/silence.h"

namespace rdmascope {

/// Says who is at fault for a silence with that reason. `finding` is about its two hosts.
void blame_silence(const SilenceReason& reason, const Facts& facts, const Verdicts& out,
                   Finding& finding);

}  // namespace rdmascope
