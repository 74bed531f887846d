#include "track/traffic/traffic_tracker.h"

#include <algorithm>

#include "wire/infiniband/bth.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// Other traffic counts as bulk from this frame size.
constexpr std::uint32_t bulk_frame_size = 512;
/// Long enough for timestamps in microseconds to give a rate within 3%.
constexpr Nanos least_rate_window = 40 * microsecond;
/// Forgetting them costs only a change of class at that very moment.
constexpr std::size_t most_iwarp_senders = 16'384;

bool is_marked(const Packet& packet) {
  return packet.carrier == Carrier::infiniband
             ? packet.fecn
             : packet.carrier != Carrier::roce_v1 && packet.ecn() == Ecn::congested;
}

Cargo cargo_of(const Packet& packet, Role role) {
  if (role == Role::cnp) return Cargo::cnp;
  if (role == Role::unknown || is_management_qp(packet.dest_qp)) return Cargo::management;
  return role == Role::acknowledge ? Cargo::ack : Cargo::data;
}

/// All that ClassMarking::of() reads and that can differ within a flow. Never 0.
std::uint16_t marking_bits_of(const Packet& packet) {
  return 1U << 15 | packet.tagged << 12 | packet.pcp_or_sl << 8 | packet.traffic_class;
}

}  // namespace

void TrafficTracker::on_rdma(const Packet& packet, const OpcodeInfo& info, const Observation& seen,
                             Flow* flow) {
  const Cargo cargo = cargo_of(packet, info.role);
  const bool is_plain = flow != nullptr && cargo <= Cargo::ack &&
                        packet.carrier == Carrier::roce_v2 && packet.ecn() != Ecn::congested;
  // With these constants the compiler drops most of the tests.
  if (is_plain) [[likely]]
    return take(packet, {cargo, false, false, false}, seen, flow);
  const bool native = packet.carrier == Carrier::infiniband;
  take(packet, {cargo, native, is_marked(packet), info.transport == Transport::ud}, seen, flow);
}

void TrafficTracker::take(const Packet& packet, Nature nature, const Observation& seen,
                          Flow* flow) {
  const auto [cargo, native, marked, datagram] = nature;
  const bool is_data = cargo == Cargo::data;
  // No NIC answers a mark on a datagram.
  const bool draws_cnp = marked && is_data && !datagram;
  if (draws_cnp && flow != nullptr) [[unlikely]]
    watch(*flow, packet.moment());

  ClassSlot apart;
  ClassSlot& slot = flow == nullptr || cargo > Cargo::ack ? apart
                    : is_data                             ? flow->traffic.data
                                                          : flow->traffic.acks;
  ClassTraffic* traffic = count(slot, packet, cargo, seen.stream);
  if (marked && traffic != nullptr) ++traffic->marked;
  if (Syndrome{packet.syndrome}.is_sequence_nak() && traffic != nullptr) [[unlikely]]
    ++traffic->sequence_naks;
  if (!native) show_to_pauses(packet, traffic);

  if (is_data && flow != nullptr) {
    if (flow->traffic.meter.packets == 0) [[unlikely]] {
      ++flow->direction->data_flows;
      flow->direction->latest_data_flow = flow;
    }
    measure(flow->traffic.meter, packet);
  }
  if (draws_cnp || (is_data && flow != nullptr && flow->traffic.congestion)) [[unlikely]]
    on_congested_data(packet, seen.stream, flow, draws_cnp);
  // Native InfiniBand also notifies by a bit in any packet that is going that way.
  if (cargo == Cargo::cnp || (native && packet.becn)) [[unlikely]]
    on_notification(packet, seen.stream, flow);
}

void TrafficTracker::on_other(const Packet& packet, const Observation& seen) {
  if (seen.stream == no_stream) {
    ClassSlot apart;
    const ClassTraffic* traffic = count(apart, packet, Cargo::other, no_stream);
    if (traffic != nullptr && packet.wire_length >= bulk_frame_size)
      classes_.note_bulk(traffic->id, packet);
    return show_to_pauses(packet, traffic);
  }
  if (iwarp_.size() >= most_iwarp_senders) iwarp_.clear();
  FlowTraffic& sender = iwarp_[{seen.stream, packet.src < packet.dst}];
  const bool is_data = packet.payload_length != 0;
  show_to_pauses(packet, count(is_data ? sender.data : sender.acks, packet,
                               is_data ? Cargo::data : Cargo::ack, seen.stream));
  if (is_data) measure(sender.meter, packet);
}

ClassTraffic* TrafficTracker::count(ClassSlot& slot, const Packet& packet, Cargo cargo,
                                    StreamId stream) {
  if (slot.marking_bits != marking_bits_of(packet)) [[unlikely]] {
    change_class(slot, packet, cargo, stream);
    if (slot.traffic == nullptr) return nullptr;
  }
  ++slot.traffic->packets;
  slot.traffic->bytes += packet.wire_length;
  slot.traffic->span.last = packet.moment();
  return slot.traffic;
}

void TrafficTracker::change_class(ClassSlot& slot, const Packet& packet, Cargo cargo,
                                  StreamId stream) {
  const ClassTraffic* before = std::exchange(slot.traffic, classes_.find(packet, cargo));
  slot.marking_bits = slot.traffic != nullptr ? marking_bits_of(packet) : 0;
  if (slot.traffic == before || slot.traffic == nullptr) return;
  if (cargo == Cargo::data && before != nullptr &&
      before->marking.conflicts_with(slot.traffic->marking)) {
    output_.in_order([this, before, slot, stream, moment = packet.moment()] {
      const StreamId id = output_.public_id(stream);
      if (output_.public_id(slot.stream) == id)
        classes_.note_remarking(before->id, slot.traffic->id, moment, id);
    });
  }
  slot.stream = stream;
  if (stream != no_stream) output_.use_class(stream, *slot.traffic);
}

void TrafficTracker::show_to_pauses(const Packet& packet, const ClassTraffic* traffic) {
  if (packet.time <= link_.pauses.attentive_until() && traffic != nullptr) [[unlikely]]
    link_.pauses.on_traffic(packet, *traffic, link_.priority_of(packet));
}

void TrafficTracker::measure(RateMeter& meter, const Packet& packet) {
  meter.last_time = packet.time;
  meter.window_bytes += packet.wire_length;
  if (++meter.packets % 64 <= 1) [[unlikely]]
    close_rate_window(meter);
}

void TrafficTracker::close_rate_window(RateMeter& meter) {
  // The first packet only opens a window.
  if (meter.packets != 1) {
    const Nanos elapsed = meter.last_time - meter.window_start;
    const bool too_short =
        elapsed >= 0 && elapsed < least_rate_window && meter.window_bytes < 1U << 30;
    if (meter.packets % 64 != 0 || too_short) return;
    const double rate =
        elapsed >= least_rate_window ? 8.0 * meter.window_bytes / to_seconds(elapsed) : 0;
    if (rate > meter.best_rate) {
      meter.best_rate = static_cast<float>(rate);
      output_.in_order([this, rate] { link_.pauses.note_rate(rate); });
    }
  }
  meter.window_start = meter.last_time;
  meter.earlier_bytes += std::exchange(meter.window_bytes, 0);
}

void TrafficTracker::on_congested_data(const Packet& packet, StreamId stream, Flow* flow,
                                       bool draws_cnp) {
  const std::uint8_t priority =
      packet.carrier == Carrier::infiniband ? 0 : link_.priority_of(packet);
  congestion_.on_data(flow != nullptr ? flow->traffic.congestion.get() : nullptr, packet, stream,
                      draws_cnp, link_.pauses.held_until(packet, priority));
}

void TrafficTracker::on_notification(const Packet& packet, StreamId stream, const Flow* flow) {
  Flow* slowed = flow != nullptr ? flow->peer : nullptr;
  if (flow != nullptr && slowed == nullptr && flow->direction->reverse->data_flows == 1)
    slowed = flow->direction->reverse->latest_data_flow;
  const bool known = slowed != nullptr && slowed->traffic.meter.packets != 0;
  if (known) watch(*slowed, packet.moment());
  congestion_.on_cnp(known ? slowed->traffic.congestion.get() : nullptr, packet, stream);
}

void TrafficTracker::watch(Flow& flow, Moment moment) {
  if (flow.traffic.congestion) return;
  const RateMeter& meter = flow.traffic.meter;
  FlowHistory history{meter.best_rate, 0, meter.last_time};
  const Nanos window = meter.last_time - meter.window_start;
  if (history.rate == 0 && meter.packets >= 4 && window >= 2 * microsecond)
    history.rate = 8.0 * meter.window_bytes / to_seconds(window);
  if (history.rate > 0)
    history.age = static_cast<Nanos>(
        std::min(8e9 * (meter.earlier_bytes + meter.window_bytes) / history.rate, 1e18));
  flow.traffic.congestion =
      congestion_.watch({flow.direction->src, flow.direction->dst}, history, moment);
}

void TrafficTracker::release(Flow& flow) {
  end_congestion(flow);
  if (std::exchange(flow.traffic, {}).meter.packets != 0) --flow.direction->data_flows;
  if (flow.direction->latest_data_flow == &flow) flow.direction->latest_data_flow = nullptr;
}

void TrafficTracker::describe(FabricFacts& facts) const {
  classes_.describe(facts);
  congestion_.describe(facts.congested_pairs);
}

void TrafficTracker::start_window() {
  classes_.clear();
  congestion_.forget_pairs();
  iwarp_.clear();
}

}  // namespace rdmascope
