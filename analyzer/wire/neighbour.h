// ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), as far as they tie addresses to MACs.
#pragma once

#include <optional>

#include "wire/packet.h"

namespace rdmascope {

struct NeighbourMessage {
  /// The address whose MAC the message gives; unset if it gives none.
  Address owner;
  Mac mac = 0;
  /// The address that it asks for; unset in a reply or an announcement.
  Address sought;
};

/// Absent for any other frame, and for one that is cut too short.
std::optional<NeighbourMessage> read_neighbour_message(const Packet& packet);

}  // namespace rdmascope
