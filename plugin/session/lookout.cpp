#include "session/lookout.h"

#include "wire/flow_control/dcbx.h"
#include "wire/plain_tcp.h"

namespace rdmascope::plugin {

bool Lookout::spots(const Frame& frame) {
  Packet packet;
  return decode_plain_tcp(frame, packet) ? spots_iwarp(packet) : spots_in_layers(frame);
}

bool Lookout::spots_in_layers(const Frame& frame) {
  const Packet packet = decode(frame, options_);
  if (packet.kind == PacketKind::tcp) return spots_iwarp(packet);
  if (packet.kind == PacketKind::lldp) return !read_dcbx(packet.from(packet.transport_at)).empty();
  return packet.too_deep || (packet.kind != PacketKind::ip && packet.kind != PacketKind::other);
}

bool Lookout::spots_iwarp(const Packet& packet) {
  iwarp_.on_tcp(packet);
  return !ledger_.streams.empty();
}

bool Lookout::spots_at_end() {
  iwarp_.finish();
  return !ledger_.streams.empty();
}

}  // namespace rdmascope::plugin
