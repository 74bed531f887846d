#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "base/time.h"

namespace rdmascope {

/// LINKTYPE_ values as files store them. Any other value may occur too.
enum class LinkType : std::uint16_t {
  ethernet = 1,
  raw_ip = 101,
  linux_cooked = 113,
  erf = 197,
  ipv4 = 228,
  ipv6 = 229,
  ip_over_infiniband = 242,
  infiniband = 247,
  linux_cooked2 = 276,
};

/// One record of a capture. It borrows its bytes.
struct Frame {
  const std::uint8_t* data = nullptr;
  Nanos time = 0;
  std::uint32_t captured_length = 0;
  std::uint32_t wire_length = 0;
  /// The place in the file, as Wireshark numbers it, whatever a filter left out.
  FrameNumber number = 0;
  /// Index into CaptureInfo::interfaces.
  std::uint16_t interface = 0;
  LinkType link_type = LinkType::ethernet;

  Bytes bytes() const { return {data, captured_length}; }
};

}  // namespace rdmascope
