// What kinds of frame a capture holds, and what is wrong with single packets.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "model/observation.h"
#include "model/sightings.h"
#include "wire/packet.h"

namespace rdmascope {

struct BadCrcs {
  Sightings icrc;
  Sightings vcrc;
  /// Of the first few, how many we tried to repair with another source port, and with what success.
  std::uint32_t repairs_tried = 0;
  std::uint32_t repairs_found = 0;
  std::uint16_t original_port = 0;
  std::vector<StreamId> streams;
};

struct IcmpError {
  enum class Kind : std::uint8_t {
    too_big,
    time_exceeded,
    port_unreachable,
    prohibited,
    unreachable
  };
  Kind kind = Kind::unreachable;
  Address reporter;
  Moment moment;
};

struct Census {
  Span span;
  /// By PacketKind.
  std::array<std::uint64_t, 11> kinds{};
  /// RDMA packets by Carrier.
  std::array<std::uint64_t, 4> carriers{};
  std::uint64_t cut_packets = 0;
  /// Cut before the end of the transport headers.
  Sightings unreadable;
  std::uint64_t mirrored_packets = 0;
  std::uint64_t backward_steps = 0;
  /// By sender and receiver.
  std::map<HostPair, BadCrcs> bad_crcs;
  std::map<std::pair<Address, Defect>, Sightings> defects;
  /// RoCE recognised by content, by UDP port.
  std::map<std::uint16_t, Sightings> other_ports;
  /// When one host last sent another some IP other than RoCE.
  absl::flat_hash_map<HostPair, Moment> other_traffic;
  /// ICMP errors about RoCE packets, by the packet's sender and receiver.
  std::map<HostPair, IcmpError> icmp_errors;

  std::uint64_t count(PacketKind kind) const { return kinds[static_cast<int>(kind)]; }
};

}  // namespace rdmascope
