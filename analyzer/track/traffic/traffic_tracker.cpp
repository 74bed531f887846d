#include "track/traffic/traffic_tracker.h"

#include <algorithm>

#include "wire/infiniband/bth.h"

namespace rdmascope {
namespace {

/// Other traffic counts as bulk from this frame size.
constexpr std::uint32_t bulk_frame_size = 512;
/// Long enough for timestamps in microseconds to give a rate within 3%.
constexpr Nanos least_flow_window = 40 * microsecond;

bool is_marked(const Packet& packet) {
  return packet.carrier == Carrier::infiniband
             ? packet.fecn
             : packet.carrier != Carrier::roce_v1 && packet.ecn() == Ecn::congested;
}

Cargo cargo_of(const Packet& packet) {
  const Role role = opcode_info(packet.opcode).role;
  if (role == Role::cnp) return Cargo::cnp;
  if (role == Role::unknown || is_management_qp(packet.dest_qp)) return Cargo::management;
  return role == Role::acknowledge ? Cargo::ack : Cargo::data;
}

template <typename Entry>
Entry& grown_to(std::vector<Entry>& entries, std::uint32_t index) {
  if (index >= entries.size()) entries.resize(index + 1);
  return entries[index];
}

}  // namespace

FabricTracker::FabricTracker(Ledger& ledger, const FabricOptions& options)
    : priorities_{options.trust, options.dscp_to_priority},
      lanes_{ledger},
      congestion_{ledger},
      pauses_{ledger, options.link_speed},
      lldp_{ledger} {}

FabricTracker::FlowState& FabricTracker::data_of(FlowEntry& flow) {
  if (flow.data != FlowEntry::no_data) return data_flows_[flow.data];
  flow.data = data_flows_.size();
  return data_flows_.emplace_back();
}

void FabricTracker::examine_rdma(const Packet& packet, const Observation& seen) {
  earliest_ = std::min(earliest_, packet.time);
  const Cargo cargo = cargo_of(packet);
  FlowEntry* entry = seen.flow != no_flow ? &grown_to(flows_, seen.flow) : nullptr;
  FlowState* flow = entry != nullptr && cargo == Cargo::data ? &data_of(*entry) : nullptr;
  const bool marked = is_marked(packet);
  // No NIC answers a mark on a datagram.
  const bool draws_cnp =
      marked && cargo == Cargo::data && opcode_info(packet.opcode).transport != Transport::ud;
  if (draws_cnp && flow != nullptr) watch(seen.flow, packet.src, packet.dst, packet.moment());

  const ClassId lane = cargo == Cargo::data  ? count_data(flow, packet, seen)
                       : cargo == Cargo::ack ? count_ack(entry, packet, seen)
                                             : count_apart(packet, cargo, seen.stream);
  if (marked && lane != no_class) ++lanes_[lane].marked;
  const std::uint8_t priority = note_priority(packet, lane);

  const auto handle = flow != nullptr ? flow->watch : CongestionTracker::unwatched;
  if (flow != nullptr && lane != no_class) {
    const bool quiet = !marked && !packet.becn && handle == CongestionTracker::unwatched;
    entry->quick_key = quiet ? key_of(packet) : 0;
  }
  if (cargo == Cargo::data && (draws_cnp || handle != CongestionTracker::unwatched)) {
    congestion_.on_data(handle, packet, seen.stream, draws_cnp, pauses_.held_until(priority));
  }
  // Native InfiniBand also notifies by a bit in any packet that is going that way.
  if (cargo == Cargo::cnp || (packet.becn && packet.carrier == Carrier::infiniband)) {
    on_notification(packet, seen);
  }
}

void FabricTracker::on_other(const Packet& packet, const Observation& seen) {
  earliest_ = std::min(earliest_, packet.time);
  if (packet.kind == PacketKind::pfc || packet.kind == PacketKind::pause) {
    pauses_.on_pause(packet);
    attentive_until_ = std::max(attentive_until_, pauses_.attentive_until());
  } else if (packet.kind == PacketKind::lldp) {
    lldp_.on_lldp(packet, priorities_.from_dcbx);
  } else if (packet.kind == PacketKind::tcp && seen.stream != no_stream) {
    if (seen.has(mark::duplicate)) return;
    const std::uint32_t direction = 2 * seen.stream + (packet.src < packet.dst ? 0 : 1);
    note_priority(packet, packet.payload_length == 0
                              ? count_apart(packet, Cargo::ack, seen.stream)
                              : count_data(&grown_to(iwarp_streams_, direction), packet, seen));
  } else if (packet.kind == PacketKind::tcp || packet.kind == PacketKind::ip ||
             (packet.kind == PacketKind::other && packet.has_ethernet())) {
    const ClassId lane = count_apart(packet, Cargo::other, no_stream);
    if (lane == no_class) return;
    if (packet.wire_length >= bulk_frame_size) lanes_.note_bulk(lane, packet);
    if (packet.time <= pauses_.attentive_until()) {
      const std::uint8_t priority = priorities_.priority_of(lanes_[lane].marking).value;
      pauses_.on_traffic(packet, lane, lanes_[lane], priority);
    }
  }
}

bool FabricTracker::still_fits(ClassId id, const Packet& packet) {
  if (id == no_class) return false;
  const ClassTraffic& lane = lanes_[id];
  return lane.marking == ClassMarking::of(packet) &&
         (!lane.marking.dscp || lane.ecn_capable == (packet.ecn() != Ecn::not_capable));
}

ClassId FabricTracker::count_apart(const Packet& packet, Cargo cargo, StreamId stream) {
  const ClassId lane = lanes_.find(packet, cargo);
  if (lane == no_class) return lane;
  lanes_.count(lane, packet);
  lanes_.enrol(lane, no_flow, stream);
  return lane;
}

ClassId FabricTracker::count_data(FlowState* flow, const Packet& packet, const Observation& seen) {
  if (flow == nullptr) return count_apart(packet, Cargo::data, seen.stream);
  if (!still_fits(flow->lane, packet)) {
    const ClassId lane = lanes_.find(packet, Cargo::data);
    if (lane == no_class) return lane;
    report_to_lane(*flow);
    if (flow->lane != no_class && flow->stream == seen.stream &&
        lanes_[flow->lane].marking.conflicts_with(lanes_[lane].marking)) {
      lanes_.note_remarking(flow->lane, lane, packet.moment(), seen.stream);
    }
    lanes_.enrol(lane, seen.flow, seen.stream);
    flow->lane = lane;
    flow->stream = seen.stream;
  }
  const bool first = flow->packets == 0;
  count(*flow, packet);
  if (first) {
    flow->window_start = packet.time;
    flow->window_bytes = 0;
  }
  return flow->lane;
}

ClassId FabricTracker::count_ack(FlowEntry* flow, const Packet& packet, const Observation& seen) {
  if (flow == nullptr) return count_apart(packet, Cargo::ack, seen.stream);
  if (!still_fits(flow->ack_lane, packet)) {
    const ClassId lane = lanes_.find(packet, Cargo::ack);
    if (lane == no_class) return lane;
    lanes_.enrol(lane, seen.flow, seen.stream);
    flow->ack_lane = lane;
  }
  lanes_.count(flow->ack_lane, packet);
  flow->quick_ack_key = !is_marked(packet) && !packet.becn ? key_of(packet) : 0;
  return flow->ack_lane;
}

std::uint8_t FabricTracker::note_priority(const Packet& packet, ClassId lane) {
  if (packet.carrier == Carrier::infiniband) return 0;
  const std::uint8_t priority = priority_of(packet);
  if (lane != no_class && packet.time <= pauses_.attentive_until()) {
    pauses_.on_traffic(packet, lane, lanes_[lane], priority);
  }
  return priority;
}

void FabricTracker::on_notification(const Packet& packet, const Observation& seen) {
  const FlowId slowed =
      seen.peer_flow != no_flow ? seen.peer_flow : lanes_.sole_data_flow(packet.dst, packet.src);
  const bool sent_data = slowed < flows_.size() && flows_[slowed].data != FlowEntry::no_data;
  const FlowState* flow = sent_data ? &data_of(flows_[slowed]) : nullptr;
  const bool known = flow != nullptr && flow->packets != 0;
  if (known) watch(slowed, packet.dst, packet.src, packet.moment());
  congestion_.on_cnp(known ? flow->watch : CongestionTracker::unwatched, packet, seen.stream);
}

void FabricTracker::watch(FlowId id, const Address& src, const Address& dst, Moment moment) {
  FlowState& flow = data_of(flows_[id]);
  if (flow.watch != CongestionTracker::unwatched) return;
  FlowHistory history{flow.best_rate, 0, flow.last_time};
  if (flow.lane != no_class) {
    const Nanos window = flow.last_time - flow.window_start;
    if (history.rate == 0 && flow.packets >= 4 && window >= 2 * microsecond) {
      history.rate = 8.0 * flow.window_bytes / to_seconds(window);
    }
    const double sending = history.rate > 0 ? 8e9 * flow.unreported_bytes / history.rate : 0;
    history.age = static_cast<Nanos>(std::min(sending, 1e18));
  }
  flow.watch = congestion_.watch(id, src, dst, history, moment);
  if (flow.watch != CongestionTracker::unwatched) flows_[id].quick_key = 0;
}

void FabricTracker::close_window(FlowState& flow) {
  const Nanos elapsed = flow.last_time - flow.window_start;
  if (elapsed >= 0 && elapsed < least_flow_window && flow.window_bytes < 1U << 30) return;
  if (elapsed >= least_flow_window) {
    const double rate = 8.0 * flow.window_bytes / to_seconds(elapsed);
    if (rate > flow.best_rate) {
      flow.best_rate = static_cast<float>(rate);
      pauses_.note_rate(rate);
    }
  }
  flow.window_start = flow.last_time;
  flow.window_bytes = 0;
}

void FabricTracker::report_to_lane(FlowState& flow) {
  if (flow.lane == no_class) return;
  ClassTraffic& lane = lanes_[flow.lane];
  lane.packets += flow.packets - flow.reported_packets;
  lane.bytes += flow.unreported_bytes;
  lane.span.include(Moment{flow.last_frame, flow.last_time});
  flow.reported_packets = flow.packets;
  flow.unreported_bytes = 0;
}

FabricFacts FabricTracker::finish(const TransportFacts& transport, Moment end) {
  for (FlowState& flow : data_flows_) {
    report_to_lane(flow);
    if (flow.watch != CongestionTracker::unwatched)
      congestion_.set_packet_count(flow.watch, flow.packets);
  }
  for (FlowState& stream : iwarp_streams_) report_to_lane(stream);
  flows_ = std::vector<FlowEntry>{};
  data_flows_.clear();
  data_flows_.shrink_to_fit();
  lanes_.settle(priorities_, transport);

  FabricFacts facts;
  congestion_.finish(lanes_, facts);
  facts.pauses = pauses_.finish(lanes_.all(), {{1, std::min(earliest_, end.time)}, end});
  facts.speakers = lldp_.finish();
  lanes_.finish(facts);
  return facts;
}

}  // namespace rdmascope
