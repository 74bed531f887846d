#include "track/counted/multipath_tracker.h"

namespace rdmascope {
namespace {

void count_one_way(OneWayTraffic& traffic, const Packet& packet) {
  ++traffic.packets;
  traffic.bytes += packet.wire_length;
  if (packet.ecn() == Ecn::congested) ++traffic.marked_packets;
  traffic.span.include(packet.moment());
}

}  // namespace

MultipathTraffic* MultipathTracker::traffic_of(const Address& src, const Address& dst,
                                               const Packet& packet) {
  const std::pair key{HostPair{src, dst}, packet.kind};
  if (facts_.pairs.size() < multipath_flow_limit.value || facts_.pairs.contains(key))
    return &facts_.pairs[key];
  output_.reached(multipath_flow_limit, packet.moment());
  return nullptr;
}

void MultipathTracker::count_flow(MultipathTraffic& traffic, const Packet& packet,
                                  std::uint32_t flow) {
  const decltype(flows_)::key_type key{&traffic, std::uint32_t{packet.vni}, flow};
  if (flows_.size() < multipath_flow_limit.value) {
    traffic.flows += flows_.insert(key).second ? 1 : 0;
  } else if (!flows_.contains(key)) {
    output_.reached(multipath_flow_limit, packet.moment());
  }
}

void MultipathTracker::on_packet(const Packet& packet, const DeliveryReport& delivery) {
  using Purpose = DeliveryReport::Role;
  ++facts_.packets;
  MultipathTraffic* own = traffic_of(packet.src, packet.dst, packet);
  if (own == nullptr) return;
  count_one_way(delivery.role == Purpose::data ? own->data : own->control, packet);
  if (delivery.flow) count_flow(*own, packet, *delivery.flow);
  if (delivery.resent) ++own->resent;
  if (packet.trimmed) ++own->trimmed;
  if (delivery.role != Purpose::ack && delivery.role != Purpose::nack) return;

  MultipathTraffic* answered = traffic_of(packet.dst, packet.src, packet);
  if (answered == nullptr) return;
  ++(delivery.role == Purpose::ack ? answered->acks : answered->nacks);
  if (delivery.echoes_ecn) ++answered->ecn_echoes;
  if (delivery.tells_of_trim()) ++answered->trim_nacks;
  if (delivery.nack_reason != 0) ++answered->nacks_by_reason[delivery.nack_reason];
}

void MultipathTracker::describe(Facts& facts) const {
  if (facts_.packets != 0) facts.conclusions.emplace_back(facts_);
}

void MultipathTracker::start_window() {
  facts_ = {};
  flows_.clear();
}

}  // namespace rdmascope
