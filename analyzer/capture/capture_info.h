#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/frame.h"

namespace rdmascope {

struct CaptureInterface {
  std::string name;
  LinkType link_type = LinkType::ethernet;
  std::uint32_t snap_length = 0;
  Nanos time_resolution = microsecond;
  /// Bits a second; 0 when the file does not say.
  std::uint64_t speed = 0;
  /// Packets that the capturing tool admits to having dropped.
  std::optional<std::uint64_t> dropped;
};

/// Why part of an input went unread.
struct ReadProblem {
  enum class Kind { damaged, limit };
  Kind kind = Kind::damaged;
  /// The place and the cause: "the file ends inside record 58, at byte 4,096".
  std::string message;
  /// The last frame read before it.
  FrameNumber after_frame = 0;
};

/// What a capture says of itself, as opposed to what its packets say.
struct CaptureInfo {
  /// "pcap", "pcapng", "pcap, gzip", "live".
  std::string format;
  bool compressed = false;
  std::vector<CaptureInterface> interfaces;
  std::vector<ReadProblem> problems;
  /// Records that a filter or a time window left out.
  std::uint64_t frames_left_out = 0;
  /// Whether a stop request ended the reading of a pipe or a device.
  bool interrupted = false;
};

}  // namespace rdmascope
