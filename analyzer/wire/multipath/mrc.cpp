#include "wire/multipath/mrc.h"

#include <algorithm>

#include "wire/infiniband/bth.h"
#include "wire/infiniband/crc.h"
#include "wire/infiniband/extended_headers.h"
#include "wire/layers.h"

namespace rdmascope {

const Layout& mrc::control_layout(std::uint8_t code) {
  switch (code) {
    case sack:
      return seth::layout;
    case nack:
      return neth::layout;
    case probe:
      return peth::layout;
    case endpoint_request:
      return erth::layout;
    case endpoint_response:
      return eeth::layout;
    default:
      return aeth::layout;
  }
}

std::uint32_t mrc::reth_offset(const std::uint8_t* bth_bytes) {
  return bth::layout.size + meth::layout.size + (read<timed>(bth_bytes) ? tseth::layout.size : 0);
}

/// These opcodes are free for any vendor's use, so the lengths must fit too.
bool walk_mrc(Walk& walk, std::uint32_t sent_end) {
  constexpr std::uint32_t longest_message = 1U << 31;
  if (!walk.has(bth::layout.size) || walk.offset + bth::layout.size > walk.end) return false;
  const std::uint8_t* header = walk.here();
  const std::uint8_t code = read<bth::opcode>(header);
  if (!mrc::is_opcode(code) || read<bth::version>(header) != 0) return false;
  const bool is_write = mrc::is_write(code);
  const std::uint32_t headers_size = is_write
                                         ? mrc::reth_offset(header) + reth::layout.size +
                                               (mrc::has_immediate(code) ? immdt::layout.size : 0)
                                         : bth::layout.size + mrc::control_layout(code).size;
  // The NACK for a trimmed packet repeats that packet's UDP length.
  const std::uint32_t end = is_write ? std::max(walk.end, sent_end) : walk.end;
  const std::uint32_t empty_end =
      walk.offset + headers_size + read<bth::pad_count>(header) + icrc_size;
  if (empty_end > end || (code == mrc::ack && empty_end != end)) return false;
  const std::uint32_t payload_length = end - empty_end;
  const bool has_headers = walk.has(headers_size) && walk.offset + headers_size <= walk.end;
  if (is_write && has_headers) {
    const std::uint32_t message = read<reth::length>(header + mrc::reth_offset(header));
    if (message < payload_length || message > longest_message) return false;
  }

  Packet& packet = walk.packet;
  packet.kind = PacketKind::mrc;
  packet.carrier = Carrier::roce_v2;
  packet.transport_at = walk.offset;
  packet.payload_at = walk.offset + headers_size;
  packet.payload_length = payload_length;
  packet.opcode = code;
  packet.dest_qp = read<bth::dest_qp>(header);
  packet.psn = Psn{read<bth::psn>(header)};
  packet.trimmed = end > walk.end;
  packet.cut = walk.end > packet.captured_length;
  packet.headers_cut = !has_headers;
  packet.captured_length = std::min(packet.captured_length, walk.end);
  // We cannot be sure of the recipe, so a mismatch proves no damage.
  const std::uint32_t icrc_at = end - icrc_size;
  if (walk.options.check_crcs && !packet.cut && !packet.trimmed &&
      compute_icrc(packet, icrc_at) == load_le<std::uint32_t>(packet.data + icrc_at))
    packet.icrc = CrcStatus::good;
  return true;
}

}  // namespace rdmascope
