// The counts of MRC and Ultra Ethernet. They are among Facts::conclusions if there was any.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "model/host_traffic.h"
#include "model/observation.h"
#include "wire/packet.h"

namespace rdmascope {

/// The data that one host sends another, and what comes back about it.
struct MultipathTraffic {
  std::uint64_t flows = 0;
  /// Resends and trimmed packets included.
  OneWayTraffic data;
  std::uint64_t resent = 0;
  std::uint64_t trimmed = 0;
  /// The sender's other packets: probes, and its answers to the receiver's own data.
  OneWayTraffic control;

  std::uint64_t acks = 0;
  std::uint64_t ecn_echoes = 0;
  std::uint64_t nacks = 0;
  std::uint64_t trim_nacks = 0;
  std::map<std::uint8_t, std::uint64_t> nacks_by_reason;

  /// A trimmed packet and its NACK may both be seen, or only one of them.
  std::uint64_t trims() const { return std::max(trimmed, trim_nacks); }
};

struct MultipathFacts {
  std::uint64_t packets = 0;
  /// By the sender and receiver of the data, and the protocol.
  std::map<std::pair<HostPair, PacketKind>, MultipathTraffic> pairs;
};

constexpr std::string_view multipath_name(PacketKind protocol) {
  return protocol == PacketKind::mrc ? "MRC" : "Ultra Ethernet";
}

}  // namespace rdmascope
