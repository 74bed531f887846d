#pragma once

#include <vector>

#include "facts/consumer.h"

namespace rdmascope {

/// The analyses that listen to the engine in every run.
std::vector<MakeConsumer> all_consumers();

}  // namespace rdmascope
