#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/bytes.h"
#include "capture/capture_info.h"
#include "capture/frame.h"

namespace rdmascope {

/// How far a parser has got through the bytes at hand.
struct ParseCursor {
  const std::uint8_t* at = nullptr;
  const std::uint8_t* end = nullptr;
  /// The last frame number given out.
  FrameNumber number = 0;

  std::size_t left() const { return end - at; }
};

/// Cuts one file format into frames. It does no input itself.
class RecordParser {
 public:
  virtual ~RecordParser() = default;

  /// Moves `cursor` past every whole record, the file's header first, and appends their frames.
  /// Throws ReadFault with the cursor at the record at fault.
  virtual void parse(ParseCursor& cursor, std::vector<Frame>& frames, CaptureInfo& info) = 0;
};

/// Each gives null unless `head`, the start of a file, is in its format.
std::unique_ptr<RecordParser> pcap_parser(Bytes head);
std::unique_ptr<RecordParser> pcapng_parser(Bytes head);
/// ERF has no magic number, so this one wants a few records to judge by.
std::unique_ptr<RecordParser> erf_parser(Bytes head);

/// A number in a file whose byte order is ours, or is `swapped`.
template <typename T>
T load_ordered(const std::uint8_t* bytes, bool swapped) {
  if constexpr (sizeof(T) == 2) return swapped ? load_be16(bytes) : load_le<T>(bytes);
  if constexpr (sizeof(T) == 4) return swapped ? load_be32(bytes) : load_le<T>(bytes);
  if constexpr (sizeof(T) == 8) return swapped ? load_be64(bytes) : load_le<T>(bytes);
}

/// Some writers store their system's DLT_RAW, 12 or 14, in place of LINKTYPE_RAW.
inline LinkType stored_link_type(std::uint16_t value) {
  return value == 12 || value == 14 ? LinkType::raw_ip : LinkType{value};
}

/// Throws the ReadFault for a record or a block that claims more than `limit` bytes.
[[noreturn]] void refuse_length(const char* what, std::uint32_t length, std::uint32_t limit);

}  // namespace rdmascope
