#pragma once

#include "model/fabric/fabric_facts.h"
#include "model/stream.h"

namespace rdmascope {

/// Puts what the shards said of classes and congestion in the order of the capture, and works out
/// what needs several of those lists, such as the streams' paused time. Each class has its streams
/// already.
void finish_fabric(FabricFacts& fabric, Streams& streams);

}  // namespace rdmascope
