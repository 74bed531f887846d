#include "support/fabric/ethernet_switch.h"

#include <algorithm>

namespace rdmascope::test::fabric {
namespace {

constexpr Nanos marking_starts = 5 * microsecond;
constexpr Nanos marking_is_certain = 40 * microsecond;
constexpr double most_marking_probability = 0.2;
constexpr Nanos resume_below = 15 * microsecond;
constexpr Nanos pause_above = 25 * microsecond;
constexpr Nanos headroom_ends = 40 * microsecond;
constexpr Nanos lossy_queue = 60 * microsecond;

}  // namespace

Port& EthernetSwitch::add_port() {
  const auto index = static_cast<int>(ports_.size());
  const bool one_mac = world_.scenario.addressing == Addressing::routed;
  held_bytes_.emplace_back();
  return ports_.emplace_back(world_, *this, index, one_mac ? mac_ : mac_ + index + 1, mac_);
}

int EthernetSwitch::timer_of(int priority) const {
  if (world_.scenario.global_pause) return whole_link;
  return (world_.scenario.switch_lossless >> priority & 1) != 0 ? priority : -1;
}

double EthernetSwitch::threshold(Nanos time) const {
  return std::max(world_.bytes_in(time), 0.5 * world_.scenario.mtu * time / microsecond);
}

void EthernetSwitch::receive(Port& port, Parcel parcel) {
  const Scenario& scenario = world_.scenario;
  Port& egress = *routes_.at(parcel.dst);
  const int timer = timer_of(parcel.priority);
  const double queue = egress.queued_bytes(parcel.priority);
  if (timer < 0 ? queue > threshold(lossy_queue)
                : held_bytes_[port.index][timer] > threshold(headroom_ends)) {
    ++world_.drops;
    return;
  }
  if (scenario.addressing != Addressing::bridged) --parcel.ttl;
  const bool rdma_data = parcel.kind == Parcel::Kind::data && !parcel.tcp;
  if (rdma_data && scenario.remark_from && world_.now() >= picos(*scenario.remark_from))
    parcel.dscp = 28;
  if (scenario.switch_marks && parcel.ecn != 0) {
    const double start = threshold(marking_starts);
    const double depth = (queue - start) / (threshold(marking_is_certain) - start);
    if (depth >= 1 || world_.uniform() < depth * most_marking_probability) parcel.ecn = 3;
  }
  parcel.ingress = timer < 0 ? -1 : port.index;
  if (timer >= 0 &&
      (held_bytes_[port.index][timer] += parcel.wire_bytes()) > threshold(pause_above)) {
    port.hold_peer(timer, true);
  }
  egress.enqueue(parcel);
}

void EthernetSwitch::on_sent(const Parcel& parcel) {
  if (parcel.ingress < 0) return;
  const int timer = timer_of(parcel.priority);
  if ((held_bytes_[parcel.ingress][timer] -= parcel.wire_bytes()) < threshold(resume_below)) {
    ports_[parcel.ingress].hold_peer(timer, false);
  }
}

}  // namespace rdmascope::test::fabric
