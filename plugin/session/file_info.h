// What epan does not pass to a dissector, read from the file itself.
#pragma once

#include <memory>
#include <optional>

#include "capture/source.h"

namespace rdmascope::plugin {

inline constexpr LinkType unknown_link_type{0xffff};

/// Null where a second reader would take bytes from Wireshark, or does not know the format.
std::unique_ptr<FrameSource> open_again(const char* path);

/// What a file says of itself as far as record `last`: link speeds, drop counts and damage. Empty
/// for a pipe, or a format that only Wireshark reads.
CaptureInfo read_file_info(const char* path, FrameNumber last);

/// Gives a frame from Wireshark the interface and link type that the command line would.
void correct_from_file(Frame& frame, const CaptureInfo& file);

/// The timestamps of a file's records. For ERF inside pcap, Wireshark gives the ERF header's in
/// their place, which ibdump writes up to 7.6 µs fast.
class RecordTimes {
 public:
  explicit RecordTimes(const char* path);
  /// Records must be asked for in order.
  std::optional<Nanos> time_of(FrameNumber record);

 private:
  std::unique_ptr<FrameSource> source_;
  FrameBatch batch_;
  std::size_t next_ = 0;
};

}  // namespace rdmascope::plugin
