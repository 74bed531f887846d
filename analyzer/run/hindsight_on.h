#pragma once

#include "dissect/hindsight.h"
#include "facts/engine.h"

namespace rdmascope {

/// What the engine has learnt of a packet so far. The engine must keep notes, and the result is
/// valid until it is fed again.
Hindsight hindsight_on(const Packet& packet, const Engine& engine, const FindingIndex& findings,
                       const InferredSpeeds& speeds);

}  // namespace rdmascope
