#include "run/extract/stripping.h"

#include <algorithm>

#include "wire/infiniband/cm.h"
#include "wire/infiniband/mad.h"

namespace rdmascope {
namespace {

/// Bytes of a CM message before the application's private data.
std::uint32_t public_part_of_cm(Bytes message) {
  constexpr std::uint32_t address_header = 36;
  const auto has_address_header = [&] {
    constexpr std::size_t service_id_at = mad::layout.size + 8;
    return message.size() >= service_id_at + 8 && load_be64(&message[service_id_at]) >> 24 == 1;
  };
  switch (read<mad::attribute>(message.data())) {
    case cm::req:
      return 140 + (has_address_header() ? address_header : 0);
    case cm::sidr_req:
      return 16 + (has_address_header() ? address_header : 0);
    case cm::mra:
      return 10;
    case cm::rej:
      return 84;
    case cm::rep:
      return 36;
    case cm::dreq:
      return 12;
    case cm::sidr_rep:
      return 96;
    default:
      return 8;
  }
}

std::uint32_t rdma_headers_end(const Packet& packet) {
  if (packet.payload_at == Packet::absent) return packet.transport_at + bth::layout.size;
  if (packet.payload_length == 0 || opcode_info(packet.opcode).role == Role::cnp) return UINT32_MAX;
  const Bytes message = mad::in(packet);
  if (message.empty()) return packet.payload_at;
  if (read<mad::management_class>(message.data()) != mad::connection_manager) return UINT32_MAX;
  return packet.payload_at + mad::layout.size + public_part_of_cm(message);
}

/// Only what the tracker has decoded is kept, since bytes that merely look like headers may be
/// data.
std::uint32_t tcp_headers_end(const Packet& packet, const IwarpTracker& iwarp) {
  std::uint32_t end = packet.payload_at;
  if (const StartupNote* note = iwarp.log().startup_in(packet.frame);
      note != nullptr && note->at == end) {
    const bool enhanced = read<mpa::enhanced>(note->bytes.data()) != 0;
    return end + mpa::startup_size + (enhanced ? mpa::negotiation_layout.size : 0);
  }
  iwarp.log().for_each_fpdu_in(packet.frame, [&](const FpduNote& note) {
    const Fpdu& fpdu = note.fpdu;
    if (fpdu.head_at != end || fpdu.span.last.frame != packet.frame || fpdu.markers != 0) return;
    // Queue 0 carries Sends. The others carry RDMAP's own messages, such as Terminate.
    const ddp::Header header = fpdu.header();
    const bool has_data = fpdu.body_length() > 0 && (header.tagged() || header.queue() == 0);
    end += has_data ? mpa::length_size + header.size() : mpa::fpdu_size(fpdu.ulpdu_length());
  });
  return end;
}

std::uint32_t headers_end(const Packet& packet, const IwarpTracker& iwarp) {
  constexpr std::uint32_t ethernet_size = 14;
  constexpr std::uint32_t udp_size = 8;
  constexpr std::uint32_t least_ip_size = 20;
  switch (packet.kind) {
    case PacketKind::rdma:
      return rdma_headers_end(packet);
    case PacketKind::tcp:
      return tcp_headers_end(packet, iwarp);
    case PacketKind::trimmed_rdma:
    case PacketKind::mrc:
    case PacketKind::uet:
      return packet.payload_at;
    case PacketKind::pfc:
    case PacketKind::pause:
    case PacketKind::lldp:
    case PacketKind::link_control:
      return UINT32_MAX;
    default:
      if (packet.transport_at != Packet::absent) return packet.transport_at + udp_size;
      if (packet.network_at != Packet::absent) return packet.network_at + least_ip_size;
      if (packet.link_at == Packet::absent) return ethernet_size;
      return packet.link_at + (packet.has_ethernet() ? ethernet_size : 8);
  }
}

}  // namespace

std::uint32_t length_without_payload(const Packet& packet, const IwarpTracker& iwarp) {
  return std::min(packet.captured_length, headers_end(packet, iwarp));
}

}  // namespace rdmascope
