// Frames that cross one link only.
#pragma once

#include <cstdint>
#include <string>

#include "support/packet_builder.h"
#include "wire/address.h"

namespace rdmascope::test {

/// The MAC that the packet builder gives host n.
constexpr Mac host_mac(std::uint16_t host) { return 0x020000000000U | host; }

Buffer build_pfc_frame(Mac sender, std::uint8_t priority, std::uint16_t quanta);
Buffer build_pause_frame(Mac sender, std::uint16_t quanta);

/// Besides these it gives priority 3 class 1 and 60% of the link, and the rest class 0.
struct Advertisement {
  Mac sender = 0;
  /// 0 for the sender's MAC.
  Mac chassis = 0;
  std::string system_name;
  bool cee = false;
  bool willing = false;
  std::uint8_t pfc = 1 << 3;
  /// For UDP port 4791.
  std::uint8_t roce_priority = 3;
};

Buffer build_lldp_frame(const Advertisement& advertisement);

}  // namespace rdmascope::test
