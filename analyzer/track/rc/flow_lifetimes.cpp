// TransportTracker: where flows and streams begin and end, QP numbers being reused.
#include <algorithm>

#include "track/rc/transport_tracker.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_held_by_flow = 2'048;
constexpr std::size_t most_held = 65'536;
constexpr std::size_t most_flows_in_doubt = 256;
/// Of a held packet's payload, for the consumers of messages.
constexpr std::size_t held_bytes = 256;
/// A handshake's start PSN is believed if the first request seen is no further past it.
constexpr std::int32_t start_tolerance = 4'096;

/// Whether a packet on another capture interface carries a flow on, as after a bond's failover, and
/// is not a second tap's view of it.
bool carries_on(const FlowTable& table, const Flow& flow, const Packet& packet,
                const OpcodeInfo& info) {
  if (info.role != Role::request) {
    if (flow.peer == nullptr) return false;
    if (flow.peer->spans_interfaces) return true;
    // A second tap would have seen the requests too.
    FlowKey requests = flow.peer->key();
    requests.qp = requests.qp.on_interface(packet.interface);
    return flow.answers != nullptr && table.find(requests) == nullptr &&
           flow.answers->requests().sequence_of(packet.psn) >= flow.answers->requests().acked();
  }
  if (flow.requests == nullptr) return false;
  const RcStream& stream = *flow.requests;
  const RequestWindow& requests = stream.requests();
  const std::int32_t ahead = packet.psn - requests.next_psn();
  if (ahead >= 0) return ahead <= 8;
  const Sequence sequence = requests.sequence_of(packet.psn);
  const Recovery& recovery = stream.recovery();
  // A replay under way, or one that a NAK has asked for, may lose a few packets before the tap.
  const Sequence due = recovery.wanted().value_or(recovery.replay.cursor);
  if (sequence == recovery.replay.cursor || (sequence >= due && sequence - due <= 8)) return true;
  return stream.answered() && sequence >= requests.acked() &&
         packet.time - stream.last_time() > sure_copy_window;
}

bool held_lies_outside(const Flow& flow) {
  return !flow.held()->empty() && lies_outside(*flow.requests, flow.held()->front()->psn);
}

}  // namespace

Flow* TransportTracker::open_flow(const Packet& packet, const OpcodeInfo& info,
                                  const FlowKey& key) {
  Direction* direction = table_.direction(key.src, key.dst, packet.moment());
  if (direction == nullptr) {
    count_nak(packet);
    return nullptr;
  }
  Flow* elsewhere = table_.find_elsewhere(key);
  Flow& flow = table_.add(*direction, key.qp, packet);
  if (elsewhere != nullptr && carries_on(table_, *elsewhere, packet, info)) {
    table_.add_alias(*elsewhere, flow);
    return elsewhere;
  }
  ConnectionTracker::End* own = connections_.end_of(key);
  if (own == nullptr || own->flow != nullptr) return &flow;
  own->flow = &flow;
  const Connection& connection = *own->connection;
  const std::uint32_t peer_qp = own->is_client ? connection.client_qp : connection.server_qp;
  const ConnectionTracker::End* other =
      connections_.end_of({key.dst, key.src, {peer_qp, key.qp.place}});
  if (other != nullptr && other->connection == &connection && other->flow != nullptr &&
      other->flow->peer == nullptr && !other->flow->retired) {
    pairer_.join(flow, *other->flow, Pairing::cm);
  }
  return &flow;
}

void TransportTracker::on_handshake(const Packet& packet, ConnectionTracker::Change change) {
  Connection& connection = change.connection;
  for (const bool is_client : {true, false}) {
    FlowKey key = FlowKey::of(packet, false);
    key.src = is_client ? connection.client : connection.server;
    key.dst = is_client ? connection.server : connection.client;
    key.qp.qps = is_client ? connection.server_qp : connection.client_qp;
    const ConnectionTracker::End* earlier = connections_.end_of(key);
    Flow* flow = earlier != nullptr && earlier->flow != nullptr && !earlier->flow->retired
                     ? earlier->flow
                     : table_.find(key);
    if (change.kind == ConnectionTracker::Change::disconnected) {
      if (flow == nullptr) continue;
      table_.touch(*flow);
      flow->disconnected = true;
      if (flow->requests != nullptr) flow->requests->set_disconnected();
      continue;
    }
    if (flow == nullptr) flow = table_.find_elsewhere(key);
    // Data that the capture stored ahead of the REP is this connection's own.
    const bool predates = flow != nullptr && flow->first_frame < connection.first_frame();
    if (predates) retire(*flow);
    connections_.set_end(key, {&connection, is_client, predates ? nullptr : flow});
  }
}

void TransportTracker::start_stream(Flow& flow, const Packet& packet) {
  const ConnectionTracker::End* end = connections_.end_of(flow.key());
  Connection* connection = end != nullptr && end->flow == &flow ? end->connection : nullptr;
  Psn first = packet.psn;
  std::uint16_t mtu = flow.peer != nullptr ? flow.peer->mtu : 0;
  if (connection != nullptr) {
    mtu = connection->mtu;
    if (const auto& announced = end->is_client ? connection->client_psn : connection->server_psn) {
      const std::int32_t ahead = packet.psn - Psn{*announced};
      if (ahead > 0 && ahead <= start_tolerance) first = Psn{*announced};
    }
  }
  flow.requests = shard_.history.arena.make<RcStream>(shard_, *flow.direction, packet, first, mtu);
  if (connection != nullptr) {
    (end->is_client ? connection->client_stream : connection->server_stream) = flow.requests->id();
    flow.requests->set_paired(Pairing::cm,
                              end->is_client ? connection->client_qp : connection->server_qp, {});
  }
  if (flow.peer != nullptr)
    pairer_.join(flow, *flow.peer, flow.by_handshake ? Pairing::cm : Pairing::inferred);
}

void TransportTracker::report(Flow& flow) {
  ShardOutput& output = shard_.output;
  const auto uses = [&](StreamId stream, const ClassSlot& slot) {
    if (slot.traffic != nullptr) output.use_class(stream, *slot.traffic);
  };
  if (flow.datagrams) {
    flow.datagrams->report(output);
    uses(flow.datagrams->id(), flow.traffic.data);
  }
  if (flow.requests == nullptr) return;
  flow.requests->report(flow.mtu, flow.peer != nullptr ? flow.peer->mtu : 0);
  uses(flow.requests->id(), flow.traffic.data);
  if (flow.peer == nullptr) return;
  uses(flow.requests->id(), flow.peer->traffic.acks);
  if (flow.requests->has_reads()) uses(flow.requests->id(), flow.peer->traffic.data);
}

void TransportTracker::settle(std::span<Flow* const> flows) {
  for (Flow* flow : flows) {
    if (flow->held()) release_held(*flow, held_lies_outside(*flow));
  }
  pairer_.settle(flows);
}

void TransportTracker::release_doubts() {
  if (flows_in_doubt_ == 0) return;
  for (Flow* flow : table_.all()) {
    if (flow->held()) release_held(*flow, held_lies_outside(*flow));
  }
}

void TransportTracker::wind_up(Flow& flow, StreamClosed::Why why) {
  // Its stream was wound up when it fell asleep.
  if (flow.asleep) return;
  Pairer::unlist(flow);
  if (flow.requests != nullptr) flow.requests->wind_up();
  report(flow);
  if (flow.requests != nullptr)
    shard_.output.on_event(StreamClosed{flow.requests->id(), why, flow.requests->last()});
  if (flow.datagrams)
    shard_.output.on_event(StreamClosed{flow.datagrams->id(), why, flow.datagrams->last()});
  table_.put_to_sleep(flow);
}

void TransportTracker::close(Flow& flow) {
  // The peer's stream can learn of this flow only while they are paired.
  if (flow.peer != nullptr && !flow.peer->asleep) report(*flow.peer);
  Pairer::separate(flow);
  // Its last messages may still wait in the journal.
  if (RcStream* stream = std::exchange(flow.requests, nullptr))
    shard_.output.in_order([&arena = shard_.history.arena, stream] { arena.destroy(stream); });
  flow.datagrams.reset();
}

void TransportTracker::retire(Flow& flow) {
  if (flow.held()) release_held(flow, false);
  wind_up(flow, StreamClosed::Why::ended);
  close(flow);
  flow.retired = true;
  // Callers may still hold the flow, so its timer frees it.
  table_.touch(flow);
}

Flow& TransportTracker::start_over(Flow& flow, const Packet& packet) {
  Flow& fresh = table_.add(*flow.direction, flow.qp, packet);
  retire(flow);
  return fresh;
}

bool TransportTracker::on_unexpected_request(Flow*& flow, const Packet& packet,
                                             const OpcodeInfo& info, Observation& seen) {
  if (flow->held() &&
      (flow->held()->size() >= most_held_by_flow || shard_.packets_held >= most_held))
    flow = &release_held(*flow, held_lies_outside(*flow));
  if (flow->requests != nullptr && !flow->held()) {
    if (flow->peer != nullptr && !flow->by_handshake &&
        flow->requests->disowns_responses(packet, info)) {
      flow->peer->mispaired = true;
      Pairer::separate(*flow);
    }
    const Restart restart = restart_by(*flow->requests, packet, info);
    std::vector<Flow*>& in_doubt = flow->direction->in_doubt;
    if (restart == Restart::yes) {
      flow = &start_over(*flow, packet);
    } else if (restart == Restart::perhaps && in_doubt.size() < most_flows_in_doubt) {
      flow->add_extras().held.emplace();
      in_doubt.push_back(flow);
      ++flows_in_doubt_;
    }
  }
  if (flow->requests == nullptr) start_stream(*flow, packet);
  if (!flow->held()) return true;
  seen.stream = flow->requests->id();
  if (!is_copy(*flow, packet, seen, [] { return true; })) {
    flow->held()->emplace_back(packet, held_bytes);
    ++shard_.packets_held;
  }
  return false;
}

void TransportTracker::resolve_doubts(Flow& responder, const Packet& response,
                                      const OpcodeInfo& info) {
  for (Flow* flow : responder.direction->reverse->in_doubt) {
    const std::vector<KeptPacket>& held = *flow->held();
    const bool to_held = !held.empty() && response.psn - held.front()->psn >= 0 &&
                         (response.psn - held.back()->psn <= 0 || info.role == Role::read_response);
    if (flow->peer != &responder && (responder.peer != nullptr || !to_held)) continue;
    const auto messages = std::count_if(held.begin(), held.end(), [](const KeptPacket& each) {
      return opcode_info(each->opcode).first;
    });
    const bool is_new =
        flow->peer != &responder ||
        (to_held && info.has(aeth_header) && msn_starts_over(*flow->requests, response, messages));
    release_held(*flow, is_new);
    return;
  }
}

Flow& TransportTracker::release_held(Flow& flow, bool is_new_connection) {
  const std::vector<KeptPacket> held = std::move(*flow.held());
  flow.extras->held.reset();
  std::erase(flow.direction->in_doubt, &flow);
  shard_.packets_held -= held.size();
  --flows_in_doubt_;
  table_.touch(flow);
  Flow& taker = is_new_connection && !held.empty() ? start_over(flow, *held.front()) : flow;
  for (const KeptPacket& packet : held) {
    if (taker.requests == nullptr) start_stream(taker, *packet);
    if (taker.peer == nullptr) pairer_.on_unpaired_request(taker, *packet);
    Observation seen;
    taker.requests->on_request(*packet, opcode_info(packet->opcode), seen);
    if (FrameLog* log = shard_.output.notes)
      log->edit(packet->frame, [&](FrameNote& note) { note.take_in(seen); });
  }
  return taker;
}

}  // namespace rdmascope
