#pragma once

#include <string>

#include "model/observation.h"
#include "wire/packet.h"

namespace rdmascope {

/// What is out of the ordinary in a packet, for a reader who lacks the plugin; empty if nothing is.
std::string remark_on(const Packet& packet, const Observation& seen);

}  // namespace rdmascope
