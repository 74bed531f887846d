// A straight-line decoder for what nearly every frame of a large capture is: a well-formed RC
// packet over Ethernet, at most one tag, IPv4 without options and UDP port 4791. It gives what the
// general walk gives, several times sooner; a test holds the two together.
#pragma once

#include "wire/decode.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"

namespace rdmascope {

template <bool tagged>
bool decode_plain_roce(const Frame& frame, bool check_crcs, Packet& packet) {
  constexpr std::uint32_t ip_at = tagged ? 18 : 14;
  constexpr std::uint32_t bth_at = ip_at + 28;
  const std::uint8_t* data = frame.data;
  const std::uint32_t captured = frame.captured_length;
  const std::uint8_t* ip = data + ip_at;
  const std::uint8_t* header = data + bth_at;
  const std::uint8_t* extended = header + bth::layout.size;
  if (captured < ip_at + 48) return false;
  const std::uint32_t ip_length = load_be16(ip + 2);
  if (load_be32(ip - 2) >> 8 != 0x080045 || (load_be32(ip + 6) & 0x3fff00ff) != 17 ||
      load_be16(ip + 22) != roce_port || load_be16(ip + 24) + 20U != ip_length) {
    return false;
  }

  const std::uint8_t opcode = read<bth::opcode>(header);
  const OpcodeInfo& info = opcode_info(opcode);
  const std::uint32_t pad = read<bth::pad_count>(header);
  const std::uint32_t payload_at = bth_at + bth::layout.size + info.headers_size;
  const std::uint32_t end = ip_at + ip_length;
  const std::uint32_t payload_length = end - payload_at - pad - icrc_size;
  // RC opcodes up to Acknowledge carry no header but a RETH, an AETH or immediate data.
  if (opcode > 0x11 || payload_at > captured || read<bth::version>(header) != 0 ||
      ip_length % 4 != 0 || payload_length > (info.has_payload ? largest_mtu : 0) ||
      (pad != 0 && !info.last)) {
    return false;
  }

  const std::uint16_t tag = tagged ? load_be16(data + 14) : 0;
  const std::uint32_t qp_word = load_be32(header + 4);
  const std::uint32_t psn_word = load_be32(header + 8);
  // An assignment would build it on the stack first.
  new (&packet) Packet{.data = data,
                       .time = frame.time,
                       .src = Address::ipv4(load_be32(ip + 12)),
                       .dst = Address::ipv4(load_be32(ip + 16)),
                       .frame = frame.number,
                       .captured_length = captured,
                       .wire_length = end,
                       .payload_length = payload_length,
                       .ip_protocol = 17,
                       .dest_qp = qp_word & 0xffffff,
                       .opcode = opcode,
                       .psn = Psn{psn_word},
                       .interface = frame.interface,
                       .vlan = static_cast<std::uint16_t>(tag & 0xfff),
                       .src_port = load_be16(ip + 20),
                       .dst_port = roce_port,
                       .ip_id = load_be16(ip + 4),
                       .pkey = load_be16(header + 2),
                       .link_at = 0,
                       .network_at = ip_at,
                       .transport_at = bth_at,
                       .payload_at = static_cast<std::uint16_t>(payload_at),
                       .kind = PacketKind::rdma,
                       .carrier = Carrier::roce_v2,
                       .traffic_class = ip[1],
                       .ttl = ip[8],
                       .pcp_or_sl = static_cast<std::uint8_t>(tag >> 13),
                       .tagged = tagged,
                       .ack_request = psn_word >> 31 != 0,
                       .cut = end > captured};
  if (qp_word >> 30 != 0) [[unlikely]] {
    packet.fecn = read<bth::fecn>(header);
    packet.becn = read<bth::becn>(header);
  }
  // Reading zeros for an absent header spares a branch that would be mispredicted.
  static constexpr std::uint8_t zeros[reth::layout.size] = {};
  const std::uint8_t* const either[] = {zeros, extended};
  const std::uint8_t* reth_bytes = either[info.has(reth_header) ? 1 : 0];
  packet.virtual_address = read<reth::va>(reth_bytes);
  packet.rkey = read<reth::rkey>(reth_bytes);
  packet.dma_length = read<reth::length>(reth_bytes);
  if (info.has(aeth_header)) {
    packet.msn_or_src_qp = read<aeth::msn>(extended);
    packet.syndrome = read<aeth::syndrome>(extended);
    if (Syndrome{packet.syndrome}.is_reserved()) return false;
  }
  if (end <= captured && check_crcs)
    packet.icrc = has_good_plain_ipv4_icrc(ip, ip_length) ? CrcStatus::good : CrcStatus::bad;
  return true;
}

/// False for any other frame, and `packet` is then of no use.
inline bool decode_plain_roce(const Frame& frame, bool check_crcs, Packet& packet) {
  constexpr std::uint32_t ethernet_header_size = 14;
  if (frame.link_type != LinkType::ethernet || frame.captured_length < ethernet_header_size)
    return false;
  return load_be16(frame.data + 12) == 0x8100 ? decode_plain_roce<true>(frame, check_crcs, packet)
                                              : decode_plain_roce<false>(frame, check_crcs, packet);
}

}  // namespace rdmascope
