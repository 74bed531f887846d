#pragma once

#include <ostream>
#include <span>

#include "capture/spool.h"
#include "model/finding.h"
#include "run/pipeline.h"

namespace rdmascope {

/// Writes every frame of `input` as pcapng, with its verdicts as comments in place of any that an
/// earlier run left. `engine` kept notes while it read the same input and gave `facts`. Throws
/// ReadFault if the input has changed since, other than by growing.
void write_annotated(const Rereadable& input, const Engine& engine, const Facts& facts,
                     std::span<const Finding> findings, const DecodeOptions& options,
                     std::ostream& out);

}  // namespace rdmascope
