#pragma once

#include <optional>

#include "model/wrapping.h"
#include "wire/packet.h"

namespace rdmascope {

/// The header at which decoding stopped, if RDMA may lie behind it. `packet` is not RDMA.
std::optional<Wrapping> undecoded_wrapping(const Packet& packet);

}  // namespace rdmascope
