// Traffic by hosts, cargo and marking, and the priority that a marking stands for.
#pragma once

#include <absl/container/inlined_vector.h>

#include <compare>
#include <cstdint>
#include <optional>

#include "model/fabric/fabric_options.h"
#include "model/observation.h"
#include "model/sightings.h"
#include "wire/packet.h"

namespace rdmascope {

/// What a switch can classify a packet by.
struct ClassMarking {
  /// Absent without an IP header: switches do not read the GRH of RoCEv1.
  std::optional<std::uint8_t> dscp;
  /// Absent without a VLAN tag. On native InfiniBand, the service level.
  std::optional<std::uint8_t> pcp;

  static ClassMarking of(const Packet& packet) {
    const bool infiniband = packet.carrier == Carrier::infiniband;
    ClassMarking marking;
    if (!infiniband && packet.carrier != Carrier::roce_v1 && packet.network_at != Packet::absent) {
      marking.dscp = packet.dscp();
    }
    if (infiniband || packet.tagged) marking.pcp = packet.pcp_or_sl;
    return marking;
  }
  /// A field that only one has proves nothing: taps strip tags, often in one direction only.
  bool conflicts_with(const ClassMarking& other) const {
    return (dscp && other.dscp && dscp != other.dscp) || (pcp && other.pcp && pcp != other.pcp);
  }
  friend auto operator<=>(const ClassMarking&, const ClassMarking&) = default;
};

enum class PrioritySource : std::uint8_t { pcp, policy, dcbx, convention };

struct Priority {
  std::uint8_t value = 0;
  PrioritySource source = PrioritySource::convention;

  bool assumed() const { return source == PrioritySource::convention; }
};

/// No data packet shows the DSCP map, so it comes from the policy, DCBX or convention.
struct PriorityMap {
  Trust trust = Trust::unknown;
  DscpMap from_policy{};
  DscpMap from_dcbx{};

  Priority priority_of(const ClassMarking& marking) const {
    // Hosts that classify by DSCP commonly leave the PCP at 0.
    const bool by_pcp = trust == Trust::pcp || (trust == Trust::unknown && marking.pcp > 0);
    if (by_pcp || !marking.dscp) {
      return {static_cast<std::uint8_t>(marking.pcp.value_or(0) & 7), PrioritySource::pcp};
    }
    const std::uint8_t dscp = *marking.dscp;
    if (const auto& mapped = from_policy[dscp]) return {*mapped, PrioritySource::policy};
    if (const auto& mapped = from_dcbx[dscp]) return {*mapped, PrioritySource::dcbx};
    return {conventional_priority(dscp)};
  }
};

enum class Cargo : std::uint8_t {
  /// Requests and READ responses; iWARP segments.
  data,
  ack,
  cnp,
  /// Management datagrams and vendor opcodes, which may take any class.
  management,
  /// Not RDMA.
  other,
};
inline constexpr std::size_t cargo_count = 5;

using ClassId = std::uint32_t;
inline constexpr ClassId no_class = ~ClassId{0};

/// The packets of one cargo and one marking that one host sends another past one interface.
struct ClassTraffic {
  /// Unset for traffic that is not IP, and for other traffic beyond the first few thousand hosts.
  Address src;
  Address dst;
  Span span;
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  /// With CE, or FECN on native InfiniBand.
  std::uint64_t marked = 0;
  std::uint64_t sequence_naks = 0;
  ClassId id = no_class;
  /// Of the first packet.
  Mac src_mac = 0;
  Mac dst_mac = 0;
  std::uint8_t ttl = 0;
  std::uint8_t ip_protocol = 0;

  std::uint16_t interface = 0;
  Cargo cargo = Cargo::data;
  /// None for iWARP and other traffic.
  Carrier carrier = Carrier::none;
  ClassMarking marking;
  bool ecn_capable = false;
  Priority priority;
  absl::InlinedVector<StreamId, 4> streams;

  /// Its TTL is none that hosts start with, so a router lies between its sender and the tap.
  bool routed() const { return marking.dscp && ttl != 1 && ttl != 64 && ttl != 128 && ttl != 255; }
  /// Every one of a good many packets is marked.
  bool always_marked() const { return packets >= 8 && marked == packets; }
  bool is_roce() const { return carrier == Carrier::roce_v1 || carrier == Carrier::roce_v2; }
  bool is_roce_data() const { return cargo == Cargo::data && is_roce(); }
};

/// A stream's data moving from one class to another.
struct Remarking {
  ClassId from = no_class;
  ClassId to = no_class;
  Sightings changes;
  absl::InlinedVector<StreamId, 4> streams;
};

/// A spell of large packets in a class of other traffic.
struct Burst {
  ClassId traffic = no_class;
  Span span;
  std::uint64_t bytes = 0;
};

}  // namespace rdmascope
