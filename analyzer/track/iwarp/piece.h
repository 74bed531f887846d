#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"
#include "base/time.h"

namespace rdmascope {

/// A stretch of one direction of a TCP connection: a segment, the rest of one, or a hole.
struct Piece {
  /// What the capture has of it, from its start. Borrowed.
  Bytes bytes;
  std::uint64_t length = 0;
  /// A sequence number that does not wrap.
  std::uint64_t offset = 0;
  /// No frame for a hole.
  Moment moment;
  /// Where `bytes` lies in its frame.
  std::uint32_t frame_offset = 0;
  bool starts_segment = false;

  std::uint64_t end() const { return offset + length; }

  void advance(std::uint64_t count) {
    if (count == 0) return;
    const std::size_t captured = std::min<std::uint64_t>(count, bytes.size());
    bytes = bytes.subspan(captured);
    frame_offset += captured;
    length -= count;
    offset += count;
    starts_segment = false;
  }
};

}  // namespace rdmascope
