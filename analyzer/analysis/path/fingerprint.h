#pragma once

#include <cstdint>

#include "wire/infiniband/opcode.h"
#include "wire/packet.h"

namespace rdmascope {

/// How much of a packet its fingerprint covers. All points must use the same.
enum class FingerprintDepth : std::uint8_t { base_header, extended_headers };

/// Whether a packet can be recognised at another point. Subnet management cannot: it is addressed
/// hop by hop.
inline bool is_traceable(const Packet& packet) {
  if (packet.kind != PacketKind::rdma) return packet.kind == PacketKind::tcp;
  return packet.dest_qp != 0 || opcode_info(packet.opcode).transport != Transport::ud;
}

/// Whether the capture holds all that FingerprintDepth::extended_headers covers.
bool has_extended_headers(const Packet& packet);

/// A hash of what switches and routers leave alone. A retransmission has its original's, unless the
/// sender varies the IP ID.
std::uint64_t fingerprint(const Packet& packet, FingerprintDepth depth);

}  // namespace rdmascope
