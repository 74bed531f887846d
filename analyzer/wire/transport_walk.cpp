// The BTH and its extended headers, under every carrier.
#include <algorithm>

#include "wire/infiniband/bth.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

void read_extended_headers(const std::uint8_t* headers, const OpcodeInfo& info, Packet& packet) {
  const std::uint8_t* own = headers + info.prefix_size;
  if (info.has(aeth_header)) {
    packet.syndrome = read<aeth::syndrome>(own);
    packet.msn_or_src_qp = read<aeth::msn>(own);
  } else if (info.has(reth_header)) {
    packet.virtual_address = read<reth::va>(own);
    packet.rkey = read<reth::rkey>(own);
    packet.dma_length = read<reth::length>(own);
  } else if (info.has(atomiceth_header)) {
    packet.virtual_address = read<atomiceth::va>(own);
    packet.rkey = read<atomiceth::rkey>(own);
    packet.dma_length = sizeof(std::uint64_t);
  } else if (info.transport == Transport::ud) {
    packet.msn_or_src_qp = read<deth::src_qp>(headers);
  }
}

Defect transport_defect(const Packet& packet, const OpcodeInfo& info, const std::uint8_t* header) {
  const std::uint32_t pad = read<bth::pad_count>(header);
  if (read<bth::version>(header) != 0) return Defect::wrong_version;
  if ((packet.payload_length + pad) % 4 != 0) return Defect::unaligned_length;
  if (pad != 0 && !info.last) return Defect::misplaced_pad;
  if (packet.payload_length > (info.has_payload ? largest_mtu : 0)) {
    return info.has_payload ? Defect::oversized_payload : Defect::unexpected_payload;
  }
  if (Syndrome{packet.syndrome}.is_reserved()) return Defect::reserved_syndrome;
  return Defect::none;
}

bool icrc_is_right(const Packet& packet, std::uint32_t end) {
  const std::uint32_t icrc_at = end - icrc_size;
  return compute_icrc(packet, icrc_at) == load_le<std::uint32_t>(packet.data + icrc_at);
}

}  // namespace

void walk_bth(Walk& walk) {
  Packet& packet = walk.packet;
  packet.cut = walk.end > packet.captured_length;
  const bool too_short = walk.offset + bth::layout.size + icrc_size > walk.end;
  if (too_short || !walk.has(bth::layout.size)) {
    packet.kind = PacketKind::rdma_no_bth;
    packet.transport_at = Packet::absent;
    if (too_short) packet.defect = Defect::too_short;
    return;
  }

  const std::uint8_t* header = walk.here();
  packet.kind = PacketKind::rdma;
  packet.transport_at = walk.offset;
  packet.opcode = read<bth::opcode>(header);
  packet.pkey = read<bth::pkey>(header);
  packet.fecn = read<bth::fecn>(header);
  packet.becn = read<bth::becn>(header);
  packet.dest_qp = read<bth::dest_qp>(header);
  packet.ack_request = read<bth::ack_req>(header);
  packet.psn = Psn{read<bth::psn>(header)};

  const OpcodeInfo& info = opcode_info(packet.opcode);
  const bool layout_known = info.role != Role::unknown && info.transport != Transport::rd;
  std::uint32_t payload_at = walk.offset + bth::layout.size + info.headers_size;
  if (!layout_known && dc::follows(info, packet.from(walk.offset + bth::layout.size))) {
    payload_at += dc::layout.size - info.prefix_size;
  }
  const std::uint32_t empty_end = payload_at + read<bth::pad_count>(header) + icrc_size;
  if (empty_end > walk.end) {
    packet.headers_cut = true;
    if (layout_known) packet.defect = Defect::too_short;
    return;
  }
  packet.payload_at = payload_at;
  packet.payload_length = walk.end - empty_end;
  packet.headers_cut = payload_at > packet.captured_length;
  if (layout_known) {
    if (!packet.headers_cut) read_extended_headers(header + bth::layout.size, info, packet);
    if (packet.defect == Defect::none) packet.defect = transport_defect(packet, info, header);
  }
  if (!packet.cut && walk.options.check_crcs) {
    packet.icrc = icrc_is_right(packet, walk.end) ? CrcStatus::good : CrcStatus::bad;
  }
}

bool walk_trimmed_roce(Walk& walk, std::uint32_t sent_end) {
  // Switches keep from the bare headers up to about a kilobyte.
  constexpr std::uint32_t longest_trimmed = 1024;
  const std::uint32_t headers_at = walk.offset + bth::layout.size;
  if (!walk.has(bth::layout.size) || headers_at > walk.end ||
      walk.end - walk.offset > longest_trimmed)
    return false;
  // What was sent must have been a sound packet, and more than its ICRC must be gone.
  Packet sent = walk.packet;
  Walk whole{sent, walk.options, walk.offset, sent_end};
  sent.captured_length = std::min(sent.captured_length, walk.end);
  walk_bth(whole);
  if (sent.kind != PacketKind::rdma || sent.defect != Defect::none ||
      !opcode_info(sent.opcode).has_payload || sent_end - walk.end <= icrc_size)
    return false;
  // A sender that only got its UDP length wrong still ends the packet with a right ICRC.
  if (walk.end <= walk.packet.captured_length && headers_at + icrc_size <= walk.end &&
      icrc_is_right(sent, walk.end))
    return false;
  sent.kind = PacketKind::trimmed_rdma;
  sent.trimmed = true;
  sent.cut = sent.headers_cut = false;
  walk.packet = sent;
  return true;
}

bool looks_like_roce(const Walk& walk) {
  if (!walk.has(bth::layout.size) || walk.end < walk.offset) return false;
  const std::uint8_t* header = walk.here();
  const OpcodeInfo& info = opcode_info(read<bth::opcode>(header));
  const std::uint32_t length = walk.end - walk.offset;
  const std::uint16_t partition = read<bth::pkey>(header) & 0x7fff;
  if (info.role == Role::unknown || read<bth::version>(header) != 0 || partition == 0 ||
      length % 4 != 0 || length < bth::layout.size + info.headers_size + icrc_size) {
    return false;
  }
  if (walk.end <= walk.packet.captured_length) {
    Packet trial = walk.packet;
    trial.carrier = Carrier::roce_v2;
    trial.transport_at = walk.offset;
    return icrc_is_right(trial, walk.end);
  }
  // With no ICRC to check, ask for all that is usual: 41 more bits that must be just so.
  const bool no_udp_checksum = load_be16(header - 2) == 0;
  return no_udp_checksum && partition == 0x7fff && (header[4] & 0x2f) == 0 &&
         (header[8] & 0x1f) == 0 && read<bth::dest_qp>(header) != 0;
}

}  // namespace rdmascope
