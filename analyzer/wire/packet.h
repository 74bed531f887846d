#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/time.h"
#include "wire/address.h"
#include "wire/infiniband/psn.h"

namespace rdmascope {

enum class PacketKind : std::uint8_t {
  other,         ///< not IP, or cut before its IP header ends
  ip,            ///< IP that is neither TCP nor RoCE; see `ip_protocol`
  tcp,           ///< may carry iWARP
  rdma,          ///< has a whole BTH
  rdma_no_bth,   ///< InfiniBand or RoCE with no whole BTH: cut, malformed or raw
  link_control,  ///< an InfiniBand flow-control packet
  pfc,
  pause,
  lldp,
  ip_over_infiniband,
  unknown_link,
  // What follows has no place in a stream, and is only counted.
  trimmed_rdma,  ///< RoCEv2 whose payload a switch has cut off
  mrc,
  uet,    ///< Ultra Ethernet Transport
  sflow,  ///< a datagram of samples
};
inline constexpr std::size_t packet_kind_count = 15;

enum class Carrier : std::uint8_t { none, infiniband, roce_v1, roce_v2 };

/// The values are Wireshark's.
enum class CrcStatus : std::uint8_t { bad = 0, good = 1, unverified = 2 };

enum class Ecn : std::uint8_t { not_capable = 0, ect1 = 1, ect0 = 2, congested = 3 };

/// How a packet breaks the wire format. Being cut by the capture is no defect.
enum class Defect : std::uint8_t {
  none,
  too_short,
  lengths_disagree,
  unaligned_length,
  wrong_version,
  misplaced_pad,
  unexpected_payload,
  oversized_payload,
  reserved_syndrome,
  wrong_next_header,
};

/// What one frame holds, inside any tunnels. Values are copied out, so that trackers rarely touch
/// `data`, which is only borrowed.
struct Packet {
  static constexpr std::uint16_t absent = 0xffff;

  const std::uint8_t* data = nullptr;
  Nanos time = 0;
  Address src;
  Address dst;
  FrameNumber frame = 0;
  std::uint32_t captured_length = 0;
  /// Of the innermost frame, by its own headers and without an FCS.
  std::uint32_t wire_length = 0;
  /// RDMA or TCP payload on the wire, without padding.
  std::uint32_t payload_length = 0;
  std::uint32_t vni : 24 = 0;
  std::uint8_t ip_protocol = 0;

  std::uint32_t dest_qp : 24 = 0;
  std::uint8_t opcode = 0;
  Psn psn;
  /// These three are from a RETH or an AtomicETH.
  std::uint64_t virtual_address = 0;
  std::uint32_t rkey = 0;
  std::uint32_t dma_length = 0;
  /// AETH's MSN, or DETH's source QP: no packet has both.
  std::uint32_t msn_or_src_qp : 24 = 0;
  std::uint8_t syndrome = 0;

  std::uint16_t interface = 0;
  /// The innermost tag's id.
  std::uint16_t vlan = 0;
  std::uint16_t src_port = 0;
  /// For PacketKind::other, see ethertype().
  std::uint16_t dst_port = 0;
  std::uint16_t ip_id = 0;
  std::uint16_t pkey = 0;

  // Offsets into `data`.
  /// The innermost Ethernet header, or the LRH.
  std::uint16_t link_at = absent;
  /// The IP header or the GRH.
  std::uint16_t network_at = absent;
  /// The BTH; the TCP or other IP payload; the body of a pause, LLDP or flow-control frame.
  std::uint16_t transport_at = absent;
  std::uint16_t payload_at = absent;

  PacketKind kind = PacketKind::other;
  Carrier carrier = Carrier::none;
  /// DSCP and ECN, from IP or the GRH. A tunnel's CE mark overrides, and so does its DSCP if not 0.
  std::uint8_t traffic_class = 0;
  std::uint8_t ttl = 0;
  /// The outermost priority tag's PCP, or the LRH's service level.
  std::uint8_t pcp_or_sl = 0;
  CrcStatus icrc : 2 = CrcStatus::unverified;
  CrcStatus vcrc : 2 = CrcStatus::unverified;
  std::uint8_t vl : 4 = 0;
  bool tagged : 1 = false;
  bool ack_request : 1 = false;
  bool fecn : 1 = false;
  bool becn : 1 = false;
  /// The capture lacks the packet's end, whether or not the record admits it.
  bool cut : 1 = false;
  /// The extended headers are missing, so the values taken from them are unset. Short of RDMA, the
  /// capture ends inside an Ethernet, IP, UDP or tunnel header.
  bool headers_cut : 1 = false;
  /// Came inside ERSPAN or a like wrapper.
  bool mirrored : 1 = false;
  /// From a Linux cooked capture, which may record a packet once for each device it crosses.
  bool cooked : 1 = false;
  /// RoCE on a UDP port that we were not told of.
  bool recognised_by_content : 1 = false;
  /// Tunnels nest deeper than we follow.
  bool too_deep : 1 = false;
  /// A switch that had no room for the packet sent only its headers on.
  bool trimmed : 1 = false;
  /// An IP fragment, which is not looked into.
  bool fragment : 1 = false;
  Defect defect : 4 = Defect::none;

  friend bool operator==(const Packet&, const Packet&) = default;

  Moment moment() const { return {frame, time}; }
  std::uint8_t dscp() const { return traffic_class >> 2; }
  Ecn ecn() const { return static_cast<Ecn>(traffic_class & 3); }
  std::uint32_t msn() const { return msn_or_src_qp; }
  std::uint32_t src_qp() const { return msn_or_src_qp; }
  /// For PacketKind::other, the EtherType at which decoding stopped, or 0.
  std::uint16_t ethertype() const { return dst_port; }
  bool is_only_counted() const { return kind >= PacketKind::trimmed_rdma; }
  bool damaged() const { return icrc == CrcStatus::bad || vcrc == CrcStatus::bad; }
  /// Only where the link is Ethernet; otherwise 0.
  Mac src_mac() const { return has_ethernet() ? load_mac(data + link_at + 6) : 0; }
  Mac dst_mac() const { return has_ethernet() ? load_mac(data + link_at) : 0; }
  bool has_ethernet() const { return link_at != absent && carrier != Carrier::infiniband; }

  /// The captured bytes from an offset on.
  Bytes from(std::uint16_t offset) const {
    if (offset == absent || offset >= captured_length) return {};
    return {data + offset, captured_length - offset};
  }
  /// As much of the payload as was captured.
  Bytes payload() const {
    const Bytes rest = from(payload_at);
    return rest.first(std::min<std::size_t>(rest.size(), payload_length));
  }
};
// One thread writes packets and another reads them, so each further cache line is a miss.
static_assert(sizeof(Packet) == 128);

}  // namespace rdmascope
