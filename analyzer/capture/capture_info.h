#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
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

/// Each section of a pcapng file numbers its interfaces from 0, and Wireshark shows those ids.
class InterfaceIds {
 public:
  /// From frame `first` on, `id` means that index into CaptureInfo::interfaces.
  void assign(std::uint16_t id, FrameNumber first, std::uint16_t index) {
    if (index_of(id, first) != index && changes_.size() < most_changes)
      changes_[{id, first}] = index;
  }
  std::uint16_t index_of(std::uint16_t id, FrameNumber frame) const {
    const auto next = changes_.upper_bound({id, frame});
    return next != changes_.begin() && std::prev(next)->first.first == id ? std::prev(next)->second
                                                                          : id;
  }

 private:
  static constexpr std::size_t most_changes = 65'536;

  std::map<std::pair<std::uint16_t, FrameNumber>, std::uint16_t> changes_;
};

/// A name that the capturing tool recorded for an address.
struct RecordedName {
  /// IPv4 takes the form ::ffff:a.b.c.d.
  std::array<std::uint8_t, 16> address{};
  /// Printable.
  std::string name;
};

/// Later ones are passed over.
inline constexpr std::size_t most_recorded_names = 65'536;

/// What a capture says of itself, as opposed to what its packets say.
struct CaptureInfo {
  /// "pcap", "pcapng", "pcap, gzip", "live".
  std::string format;
  bool compressed = false;
  std::vector<CaptureInterface> interfaces;
  InterfaceIds interface_ids;
  std::vector<RecordedName> names;
  std::vector<ReadProblem> problems;
  /// Records that a filter or a time window left out.
  std::uint64_t frames_left_out = 0;
  /// Whether a stop request ended the reading of a pipe or a device.
  bool interrupted = false;
};

}  // namespace rdmascope
