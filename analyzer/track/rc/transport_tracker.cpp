#include "track/rc/transport_tracker.h"

#include <algorithm>

#include "wire/infiniband/crc.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {

void TransportTracker::on_packet(const Packet& packet, Observation& seen) {
  const OpcodeInfo& info = opcode_info(packet.opcode);
  const bool datagram = info.transport == Transport::ud;
  if (datagram && is_management_qp(packet.dest_qp)) return on_management(packet, seen);
  const FlowKey key = FlowKey::of(packet, datagram);
  Flow* flow = table_.find(key);
  if (flow == nullptr) flow = open_flow(packet, info, key);
  if (flow == nullptr) return count_nak(packet);

  // A packet that its receiver will discard for its CRC may have any PSN, and acknowledges nothing.
  const bool garbled = packet.damaged() && flow->had_good_crc;
  note_sender(*flow, packet, packet.icrc == CrcStatus::good && !packet.damaged());
  if (info.role == Role::unknown || info.role == Role::cnp || datagram ||
      info.transport == Transport::rd || packet.payload_at == Packet::absent) {
    on_unsequenced(*flow, packet, info, seen);
  } else if (garbled && !is_plausible(*flow, packet, info)) {
    is_copy(*flow, packet, seen, [] { return true; });
  } else {
    flow = on_sequenced(*flow, packet, info, seen);
  }
  if (flow->peer != nullptr) seen.peer_flow = flow->peer->id;
  count_packet(*flow, packet, seen);
}

void TransportTracker::on_ordinary(Flow& flow, const Packet& packet, Observation& seen) {
  note_sender(flow, packet, packet.icrc == CrcStatus::good);
  count_packet(*on_sequenced(flow, packet, opcode_info(packet.opcode), seen), packet, seen);
}

void TransportTracker::note_sender(Flow& flow, const Packet& packet, bool good_crc) {
  if (!flow.ids_vary) flow.ids_vary = packet.ip_id != flow.first_ip_id;
  if (good_crc > flow.had_good_crc) flow.had_good_crc = true;
}

/// Returns the flow that took the packet, which is a new one if its QP number has been reused.
Flow* TransportTracker::on_sequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                     Observation& seen) {
  if (!info.last) flow.mtu = packet.payload_length;
  if (info.role == Role::request) return on_request(&flow, packet, info, seen);
  on_response(flow, packet, info, seen);
  return &flow;
}

void TransportTracker::count_packet(const Flow& flow, const Packet& packet, Observation& seen) {
  seen.flow = flow.id;
  if (seen.has(mark::duplicate)) [[unlikely]] {
    flow.link->troubled().facts.copies.add(packet.moment());
  } else {
    ++flow.link->rdma_packets;
  }
}

bool TransportTracker::is_plausible(const Flow& flow, const Packet& packet,
                                    const OpcodeInfo& info) {
  constexpr int reach = 64;
  if (info.role == Role::acknowledge) return false;
  const Flow* requester = info.role == Role::request ? &flow : flow.peer;
  if (requester == nullptr || !requester->requests) return false;
  const StreamTracker& tracker = *requester->requests;
  if (info.role == Role::read_response) return tracker.fit(packet, info) == Fit::exact;
  const int ahead = packet.psn - tracker.next_psn();
  return ahead <= reach && (ahead >= -reach || tracker.recovering());
}

Flow* TransportTracker::on_request(Flow* flow, const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  if (!flow->requests || !flow->requests->expects(packet.psn) || flow->held()) [[unlikely]] {
    Flow* taker = flow;
    if (!on_unexpected_request(taker, packet, info, seen)) return taker;
    flow = taker;
  }
  if (flow->peer == nullptr && flow->requests->reliable())
    pairer_.on_unpaired_request(*flow, packet);
  flow->requests->on_request(packet, info, seen);
  return flow;
}

void TransportTracker::on_response(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  StreamTracker* tracker = flow.answers;
  if (info.role == Role::acknowledge) {
    const bool is_ack = Syndrome{packet.syndrome}.is_ack();
    const auto unrepeatable = [&] {
      if (tracker == nullptr) return !is_ack && !Syndrome{packet.syndrome}.is_rnr();
      if (!is_ack) return tracker->repeats_nak(packet.psn);
      return tracker->acks_once(packet.psn) ||
             (!tracker->recovering() && flow.link->reverse->has_copies());
    };
    if (is_copy(flow, packet, seen, unrepeatable)) {
      if (tracker != nullptr) seen.stream = tracker->id();
      return;
    }
    if (!is_ack) count_nak(packet);
  }
  if (tracker == nullptr || flows_in_doubt_ != 0 || !tracker->is_near(packet.psn)) [[unlikely]] {
    tracker = find_requests(flow, packet, info);
  }
  if (tracker != nullptr) {
    tracker->on_response(packet, info, seen);
  } else {
    pairer_.keep_loose(flow, packet, info, seen);
  }
  flow.link->last_response = packet.moment();
}

StreamTracker* TransportTracker::find_requests(Flow& responder, const Packet& response,
                                               const OpcodeInfo& info) {
  resolve_doubts(responder, response, info);
  const Flow* peer = responder.peer;
  if (peer != nullptr && peer->requests && !peer->requests->is_near(response.psn)) {
    // The QP number has been reused, or the pairing was wrong.
    pairer_.separate(responder);
  }
  if (responder.peer == nullptr) pairer_.try_to_pair(responder, response, info);
  return responder.answers;
}

void TransportTracker::count_nak(const Packet& packet) {
  const Syndrome syndrome{packet.syndrome};
  Totals& totals = books_.ledger.totals;
  totals.sequence_naks += syndrome.is_sequence_nak() ? 1 : 0;
  totals.rnr_naks += syndrome.is_rnr() ? 1 : 0;
  totals.fatal_naks += syndrome.is_fatal() ? 1 : 0;
}

void TransportTracker::mark_copy(const Packet& packet, FrameNumber original, Observation& seen) {
  seen.marks |= mark::duplicate;
  if (FrameLog* log = books_.ledger.log)
    log->set(packet.frame, &FrameNote::original_or_in_flight, original);
}

void TransportTracker::on_unsequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                      Observation& seen) {
  Ledger& ledger = books_.ledger;
  const bool datagram = info.transport == Transport::ud;
  if (info.role == Role::cnp) {
    const Flow* slowed = flow.peer != nullptr && flow.peer->requests ? flow.peer : &flow;
    if (slowed->requests && flow.peer != nullptr) seen.stream = slowed->requests->id();
  }
  // Datagrams need no tracker.
  StreamId& datagram_stream = books_.facts.flows[flow.id].requests;
  if (datagram) seen.stream = datagram_stream;
  if (is_copy(flow, packet, seen, [&] { return datagram; })) return;
  if (info.role == Role::unknown) ++ledger.totals.unknown_opcodes;
  if (info.transport == Transport::rd) ++ledger.totals.rd_or_dc_packets;
  if (!datagram) return;

  if (datagram_stream == no_stream) {
    Stream* added = ledger.add_stream(packet, Transport::ud);
    if (added == nullptr) return;
    if (!packet.headers_cut) {
      added->src_qp = packet.src_qp();
      added->pairing = Pairing::inferred;
    }
    seen.stream = datagram_stream = added->id;
  }
  Stream& stream = ledger.streams[datagram_stream];
  const Nanos pause = packet.time - stream.span.last.time;
  add_time(pause > millisecond ? stream.time_spent.idle : stream.time_spent.sending, pause);
  stream.span.include(packet.moment());
  ++stream.packets;
  ++stream.messages;
  ++stream.messages_by_verb[static_cast<int>(Verb::send)];
  stream.payload_bytes += packet.payload_length;
  stream.largest_message = std::max(stream.largest_message, packet.payload_length);
}

void TransportTracker::on_management(const Packet& packet, Observation& seen) {
  const Bytes datagram = mad::in(packet);
  // A subnet manager's PSNs may all be 0, so the datagram's own header must tell it from others.
  std::uint64_t scope = FlowKey::of(packet, true).hash();
  for (std::size_t at = 0; at + 8 <= std::min<std::size_t>(datagram.size(), 32); at += 8) {
    scope = mix(scope, load_le<std::uint64_t>(&datagram[at]));
  }
  const FrameNumber original = copies_.original_of(packet, scope, [&] {
    return CopyFilter::Grounds{packet.ip_id > 1, true, mostly_doubled(books_.ledger.totals)};
  });
  if (original != 0) mark_copy(packet, original, seen);
  const bool is_cm =
      !datagram.empty() && read<mad::management_class>(datagram.data()) == mad::connection_manager;
  HostLink* link =
      is_cm || original != 0 ? table_.link(packet.src, packet.dst, packet.moment()) : nullptr;
  if (link == nullptr) return;
  if (original != 0) {
    link->troubled().facts.copies.add(packet.moment());
    return;
  }
  ++link->rdma_packets;
  link->had_good_crc |= !packet.damaged();
  if (const auto event = connections_.on_datagram(packet, datagram)) on_handshake(packet, *event);
}

TransportFacts TransportTracker::finish() {
  for (FlowId id = 0; id < table_.size() && flows_in_doubt_ != 0; ++id) {
    Flow& flow = table_[id];
    if (flow.held()) release_held(flow, held_lies_outside(flow));
  }
  pairer_.finish();
  TransportFacts& facts = books_.facts;
  for (FlowId id = 0; id < table_.size(); ++id) {
    Flow& flow = table_[id];
    facts.flows[flow.id].mtu = flow.mtu;
    flow.link->had_good_crc |= flow.had_good_crc;
    end_stream(flow);
  }
  table_.forget_flows();
  for (HostLink& link : table_.links()) {
    HostPairFacts& pair = facts.host_pairs[facts.directions.emplace_back(link.src, link.dst)];
    if (const auto troubles = std::move(link.troubles)) {
      pair = std::move(troubles->facts);
      pair.worst_burst = troubles->bursts.worst();
    }
    pair.src = link.src;
    pair.dst = link.dst;
    pair.rdma_packets = link.rdma_packets;
    pair.largest_answered = link.largest_answered;
    pair.last_answer = link.last_answer();
    pair.had_good_crc = link.had_good_crc;
  }
  std::stable_sort(facts.troubles.begin(), facts.troubles.end(),
                   [](const Trouble& a, const Trouble& b) { return a.stream < b.stream; });
  std::stable_sort(facts.stalls.begin(), facts.stalls.end(), [](const Stall& a, const Stall& b) {
    return a.span.first.frame < b.span.first.frame;
  });
  return std::move(facts);
}

}  // namespace rdmascope
