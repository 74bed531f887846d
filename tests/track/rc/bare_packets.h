// Decoded packets without their bytes, for the parts of a stream that are tested alone.
#pragma once

#include "support/packet_builder.h"
#include "wire/packet.h"

namespace rdmascope::test {

/// It passes `frame` microseconds into the capture, and that number is its IP ID too.
inline Packet bare_packet(FrameNumber frame, std::uint8_t opcode = op::write_only,
                          std::uint32_t size = 100) {
  return {.time = second + static_cast<Nanos>(frame) * microsecond,
          .frame = frame,
          .payload_length = size,
          .opcode = opcode,
          .ip_id = static_cast<std::uint16_t>(frame)};
}

}  // namespace rdmascope::test
