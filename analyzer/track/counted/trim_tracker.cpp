#include "track/counted/trim_tracker.h"

namespace rdmascope {

Trims* TrimTracker::trims_shown_by(const Packet& packet, const DeliveryReport& delivery) {
  constexpr std::size_t most_qps = 64;
  if (!packet.trimmed && !delivery.tells_of_trim()) return nullptr;
  const HostPair hosts =
      packet.trimmed ? HostPair{packet.src, packet.dst} : HostPair{packet.dst, packet.src};
  if (facts_.pairs.size() >= trimmed_pair_limit.value && !facts_.pairs.contains(hosts)) {
    output_.reached(trimmed_pair_limit, packet.moment());
    return nullptr;
  }
  Trims& trims = facts_.pairs[hosts];
  if (packet.trimmed) trims.dscps.insert(packet.dscp());
  if (packet.kind == PacketKind::trimmed_rdma && trims.qps.size() < most_qps)
    trims.qps.insert(std::uint32_t{packet.dest_qp});
  return &trims;
}

void TrimTracker::on_packet(const Packet& packet, const DeliveryReport& delivery) {
  Trims* trims = trims_shown_by(packet, delivery);
  if (trims == nullptr) return;
  (packet.trimmed ? trims->seen : trims->nacks).add(packet.moment());
  if (delivery.tells_of_last_hop()) ++trims->last_hop_nacks;
}

void TrimTracker::on_sample(const Packet& packet, const DeliveryReport& delivery) {
  Trims* trims = trims_shown_by(packet, delivery);
  if (trims == nullptr) return;
  trims->samples.add(packet.moment());
}

void TrimTracker::describe(Facts& facts) const {
  if (!facts_.pairs.empty()) facts.conclusions.emplace_back(facts_);
}

}  // namespace rdmascope
