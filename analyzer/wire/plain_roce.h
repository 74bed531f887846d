// A straight-line decoder for what nearly every frame of a large capture is: a well-formed RC
// packet over Ethernet, at most one tag, IPv4 without options and UDP port 4791. It gives what the
// general walk gives, several times sooner; a test holds the two together.
#pragma once

#include "wire/decode.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"

namespace rdmascope {

/// False, with `packet` untouched, for any other frame.
inline bool decode_plain_roce(const Frame& frame, bool check_crcs, Packet& packet) {
  constexpr std::uint32_t smallest_frame = 62;
  constexpr std::uint32_t ip_and_udp = 28;
  const std::uint8_t* data = frame.data;
  const std::uint32_t captured = frame.captured_length;
  if (frame.link_type != LinkType::ethernet || captured < smallest_frame) return false;
  const bool tagged = load_be16(data + 12) == 0x8100;
  const std::uint32_t ip_at = tagged ? 18 : 14;
  const std::uint16_t tag = tagged ? load_be16(data + 14) : 0;
  const std::uint8_t* ip = data + ip_at;
  const std::uint8_t* header = ip + ip_and_udp;
  const std::uint32_t ip_length = load_be16(ip + 2);
  if (load_be32(ip - 2) >> 8 != 0x080045 || (load_be32(ip + 6) & 0x3fff00ff) != 17 ||
      load_be16(ip + 22) != roce_port || load_be16(ip + 24) + 20U != ip_length) {
    return false;
  }

  const std::uint8_t opcode = read<bth::opcode>(header);
  const OpcodeInfo info = opcode_info(opcode);
  const std::uint32_t pad = read<bth::pad_count>(header);
  const std::uint32_t payload_at = ip_at + ip_and_udp + bth::layout.size + info.headers_size;
  const std::uint32_t end = ip_at + ip_length;
  const std::uint32_t payload_length = end - payload_at - pad - icrc_size;
  // RC opcodes up to Acknowledge carry no header but a RETH, an AETH or immediate data.
  if (opcode > 0x11 || payload_at > captured || read<bth::version>(header) != 0 ||
      ip_length % 4 != 0 || payload_length > (info.has_payload ? largest_mtu : 0) ||
      (pad != 0 && !info.last)) {
    return false;
  }
  // Reading zeros for an absent header spares a branch that would be mispredicted.
  static constexpr std::uint8_t zeros[reth::layout.size] = {};
  const std::uint8_t* reth_bytes = info.has(reth_header) ? header + bth::layout.size : zeros;
  const std::uint8_t* aeth_bytes = info.has(aeth_header) ? header + bth::layout.size : zeros;
  const std::uint8_t syndrome = read<aeth::syndrome>(aeth_bytes);
  if (Syndrome{syndrome}.is_reserved() || ip_at + 48 > captured) return false;

  CrcStatus icrc = CrcStatus::unverified;
  if (end <= captured && check_crcs) {
    const bool good = plain_ipv4_icrc(ip, ip_length - icrc_size) ==
                      load_le<std::uint32_t>(data + end - icrc_size);
    icrc = good ? CrcStatus::good : CrcStatus::bad;
  }
  const std::uint32_t qp_word = load_be32(header + 4);
  const std::uint32_t psn_word = load_be32(header + 8);
  packet.data = data;
  packet.time = frame.time;
  packet.src = Address::ipv4(load_be32(ip + 12));
  packet.dst = Address::ipv4(load_be32(ip + 16));
  packet.frame = frame.number;
  packet.captured_length = captured;
  packet.wire_length = end;
  packet.payload_length = payload_length;
  packet.vni = 0;
  packet.dest_qp = qp_word & 0xffffff;
  packet.psn = Psn{psn_word};
  packet.rkey = read<reth::rkey>(reth_bytes);
  packet.virtual_address = read<reth::va>(reth_bytes);
  packet.dma_length = read<reth::length>(reth_bytes);
  packet.msn_or_src_qp = read<aeth::msn>(aeth_bytes);
  packet.interface = frame.interface;
  packet.vlan = tag & 0xfff;
  packet.src_port = load_be16(ip + 20);
  packet.dst_port = roce_port;
  packet.ip_id = load_be16(ip + 4);
  packet.pkey = load_be16(header + 2);
  packet.link_at = 0;
  packet.network_at = ip_at;
  packet.transport_at = ip_at + ip_and_udp;
  packet.payload_at = payload_at;
  packet.kind = PacketKind::rdma;
  packet.carrier = Carrier::roce_v2;
  packet.ip_protocol = 17;
  packet.traffic_class = ip[1];
  packet.ttl = ip[8];
  packet.opcode = opcode;
  packet.syndrome = syndrome;
  packet.defect = Defect::none;
  packet.pcp_or_sl = tag >> 13;
  packet.icrc = icrc;
  packet.vcrc = CrcStatus::unverified;
  packet.vl = 0;
  packet.tagged = tagged;
  packet.ack_request = psn_word >> 31 != 0;
  packet.fecn = qp_word >> 31 != 0;
  packet.becn = (qp_word >> 30 & 1) != 0;
  packet.cut = end > captured;
  packet.headers_cut = packet.mirrored = packet.cooked = packet.recognised_by_content =
      packet.too_deep = packet.trimmed = packet.fragment = false;
  return true;
}

}  // namespace rdmascope
