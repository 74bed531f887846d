#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "capture/capture_info.h"
#include "capture/frame.h"
#include "capture/pcapng.h"

namespace rdmascope {

/// Writes pcapng with the time resolution of its source. Wireshark 4.0 does not know link type 247,
/// so such frames are wrapped as ERF InfiniBand records. The caller checks the stream for errors.
class PcapngWriter {
 public:
  /// With `original`, each frame keeps its number as Wireshark's frame.packet_id.
  enum class Numbers : std::uint8_t { dropped, original };

  explicit PcapngWriter(std::ostream& out, std::string_view file_comment = {},
                        Numbers numbers = Numbers::dropped);

  /// `info` is that of the frame's source.
  void write(const Frame& frame, const CaptureInfo& info,
             std::span<const std::string> comments = {});
  void write_name(const RecordedName& record);
  /// Records what each interface dropped. It belongs at the end of a whole capture.
  void write_drop_counts(const CaptureInfo& info);

 private:
  void describe_interfaces(const CaptureInfo& info);
  void put_erf_header(const Frame& frame, std::size_t captured);
  template <typename T>
  void put(T value);
  void put_padded(Bytes bytes);
  void put_option(std::uint16_t code, Bytes value);
  void put_option(std::uint16_t code, std::string_view text);
  void put_option(std::uint16_t code, std::uint64_t number);
  void put_time(Nanos time, const CaptureInterface& interface);
  void finish_block(pcapng::Block type);

  std::ostream& out_;
  Numbers numbers_;
  std::vector<std::uint8_t> body_;
  bool has_options_ = false;
  std::size_t interfaces_described_ = 0;
  Nanos last_time_ = 0;
};

}  // namespace rdmascope
