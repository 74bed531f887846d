#pragma once

#include <cstdint>
#include <vector>

#include "wire/iwarp/fpdu.h"

namespace rdmascope {

/// How much to keep of the payload of one direction's FPDUs. Its requests and its responses belong
/// to different streams.
struct WantedBytes {
  std::uint16_t of_sends = 0;
  std::uint16_t of_writes = 0;
  std::uint16_t of_responses = 0;
};

/// An FPDU on its way from the framer to the session, with what only message events need.
struct FramedFpdu : Fpdu {
  /// The start of its payload, without markers.
  std::vector<std::uint8_t> leading_bytes;
  /// A segment that held part of it is not in the capture.
  bool has_hole = false;
  /// The snap length took some of its headers or payload.
  bool cut = false;
};

}  // namespace rdmascope
