// What Wireshark does not pass to a dissector. This is the only code of the plugin that opens the
// capture file, and no packet from it is analysed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "capture/source.h"

namespace rdmascope::plugin {

inline constexpr LinkType unknown_link_type{0xffff};

/// Link speeds, drop counts, damage, and the exact times of ERF records. Without a path, and for a
/// pipe or a format that only Wireshark reads, it knows nothing and leaves frames as they are.
///
/// Frames have their record numbers here.
class FileFacts {
 public:
  void set_path(std::string path) { path_ = std::move(path); }
  const std::string& path() const { return path_; }

  /// Reads as far as the frame if it is the first of its interface. Takes frames in file order,
  /// each with its pcapng section. Returns whether so_far() has gained interfaces.
  bool learn_interface(const Frame& frame, std::uint32_t section);
  /// Gives the frame the interface and link type that the command line would.
  void correct_interface(Frame& frame) const;
  /// For ERF inside pcap, Wireshark reports the time in the ERF header, which ibdump writes up to
  /// 7.6 µs fast. This restores the pcap record's. Takes corrected frames in file order.
  void correct_time(Frame& frame);
  /// Ends the reading that the calls above do.
  void close();

  /// What the part of the file that has been read says of itself.
  const CaptureInfo& so_far() const { return source_ ? source_->info() : when_closed_; }
  /// What the file says of itself as far as record `last`. This reads all those records again.
  CaptureInfo read_through(FrameNumber last) const;

 private:
  std::unique_ptr<FrameSource> open() const;
  /// Null if the file ends, or is damaged, before that record.
  const Frame* seek(FrameNumber record);

  std::string path_;
  CaptureInfo when_closed_;
  /// The latest frame's section, and the highest interface id seen in it. Unset before any frame.
  std::optional<std::pair<std::uint32_t, std::uint16_t>> newest_interface_;

  std::unique_ptr<FrameSource> source_;
  FrameBatch batch_;
  std::size_t next_in_batch_ = 0;
};

}  // namespace rdmascope::plugin
