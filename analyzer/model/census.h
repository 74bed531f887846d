// What kinds of frame a capture holds, and what is wrong with single packets.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "model/observation.h"
#include "model/sightings.h"
#include "model/wrapping.h"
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

/// IP other than RoCE from one host to another.
struct OtherTraffic {
  Span span;
  // These are of the latest packet. A cooked capture does not show the VLAN reliably.
  std::optional<std::uint16_t> vlan;
  std::uint8_t ttl = 0;
};

/// What ARP or neighbour discovery says of an address.
struct Neighbour {
  /// The latest that it claimed, and since when; frame 0 if it claimed none.
  Mac mac = 0;
  Moment since;
  /// The one that it had claimed before; 0 for none.
  Mac former_mac = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  /// Requests for its MAC since it last gave it.
  Sightings unanswered;
};

struct Census {
  Span span;
  /// By PacketKind.
  std::array<std::uint64_t, packet_kind_count> kinds{};
  /// RDMA packets by Carrier.
  std::array<std::uint64_t, 4> carriers{};
  std::uint64_t cut_packets = 0;
  /// Cut before the end of the transport headers.
  Sightings unreadable;
  /// Frames that may hide RDMA, by the header at which decoding stopped.
  std::map<Wrapping, Sightings> undecoded;
  /// Other UDP datagrams, by the first few hundred destination ports.
  std::map<std::uint16_t, std::uint64_t> udp_ports;
  std::uint64_t mirrored_packets = 0;
  std::uint64_t backward_steps = 0;
  /// By sender and receiver.
  std::map<HostPair, BadCrcs> bad_crcs;
  std::map<std::pair<Address, Defect>, Sightings> defects;
  /// RoCE recognised by content, by UDP port.
  std::map<std::uint16_t, Sightings> other_ports;
  absl::flat_hash_map<HostPair, OtherTraffic> other_traffic;
  absl::flat_hash_map<Address, Neighbour> neighbours;
  /// ICMP errors about RoCE packets, by the packet's sender and receiver.
  std::map<HostPair, IcmpError> icmp_errors;

  std::uint64_t count(PacketKind kind) const { return kinds[static_cast<int>(kind)]; }
};

}  // namespace rdmascope
