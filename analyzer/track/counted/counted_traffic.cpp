#include "track/counted/counted_traffic.h"

namespace rdmascope {

void CountedTraffic::on_packet(const Packet& packet) {
  if (packet.kind == PacketKind::sflow) return sflow_.on_datagram(packet);
  const DeliveryReport delivery = is_multipath(packet) ? read_delivery(packet) : DeliveryReport{};
  if (is_multipath(packet)) multipath_.on_packet(packet, delivery);
  trims_.on_packet(packet, delivery);
  // The totals are of packets with a BTH.
  if (packet.kind == PacketKind::uet) return;
  Totals& totals = output_.totals;
  ++totals.rdma_packets;
  ++(packet.icrc == CrcStatus::good ? totals.icrc_good : totals.icrc_unchecked);
  if (packet.ecn() == Ecn::congested) ++totals.ce_packets;
  if (delivery.resent) ++totals.retransmitted_packets;
}

void CountedTraffic::describe(Facts& facts) const {
  trims_.describe(facts);
  multipath_.describe(facts);
  sflow_.describe(facts);
}

void CountedTraffic::start_window() {
  trims_.start_window();
  multipath_.start_window();
  sflow_.start_window();
}

}  // namespace rdmascope
