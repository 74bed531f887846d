#include "wire/multipath/uet.h"

#include <netinet/in.h>

#include <algorithm>
#include <iterator>

#include "wire/layers.h"

namespace rdmascope {
namespace {

/// For a port or a protocol that others may use too.
bool is_ordinary_uet(const uet::Delivery& delivery, const std::uint8_t* header) {
  if (delivery.role == uet::Role::control)
    return read<uet::control_type>(header) < std::size(uet::control_names);
  constexpr std::uint8_t reserved_in_requests = 0x63;
  return read<uet::next_header>(header) <= std::size(uet::semantic_layouts) &&
         (delivery.role != uet::Role::request || (header[1] & reserved_in_requests) == 0);
}

}  // namespace

bool walk_uet(Walk& walk, std::uint32_t sent_end) {
  Packet& packet = walk.packet;
  const bool bare = packet.ip_protocol == uet::ip_protocol;
  if (!bare && (packet.ip_protocol != IPPROTO_UDP ||
                (packet.dst_port != uet::port && packet.dst_port != uet::reference_port)))
    return false;
  const std::uint32_t lead = bare ? uet::entropy_header_size : 0;
  if (!walk.has(lead + 2)) return false;
  const std::uint8_t* header = walk.here() + lead;
  const uet::Delivery* delivery = uet::delivery_of(read<uet::type>(header));
  if (delivery == nullptr || (bare && load_be16(header - 2) != 0) ||
      (packet.dst_port != uet::port && !is_ordinary_uet(*delivery, header)))
    return false;
  const std::uint32_t payload_at = walk.offset + lead + delivery->layout.size;
  const std::uint32_t end = std::max(walk.end, sent_end);
  if (payload_at > end) return false;

  packet.kind = PacketKind::uet;
  packet.transport_at = walk.offset + lead;
  packet.payload_at = payload_at;
  packet.payload_length = end - payload_at;
  packet.opcode = delivery->type;
  packet.trimmed = end > walk.end && (delivery->role == uet::Role::request ||
                                      delivery->role == uet::Role::connectionless);
  packet.cut = walk.end > packet.captured_length;
  packet.captured_length = std::min(packet.captured_length, walk.end);
  packet.headers_cut = payload_at > packet.captured_length;
  return true;
}

}  // namespace rdmascope
