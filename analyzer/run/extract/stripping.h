#pragma once

#include <cstdint>

#include "track/iwarp/iwarp_tracker.h"
#include "wire/packet.h"

namespace rdmascope {

/// How many of a frame's leading bytes are headers, with nothing of an application's data. Frames
/// are cut there, as by a snap length: zeroing the payload would make every CRC wrong. `iwarp` has
/// just been given the packet, and must keep notes for MPA's headers to be kept.
std::uint32_t length_without_payload(const Packet& packet, const IwarpTracker& iwarp);

}  // namespace rdmascope
