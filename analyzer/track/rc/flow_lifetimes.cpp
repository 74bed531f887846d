// TransportTracker: where flows and streams begin and end, QP numbers being reused.
#include <algorithm>

#include "track/rc/transport_tracker.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_held_by_flow = 2'048;
constexpr std::size_t most_held = 65'536;
constexpr std::size_t most_flows_in_doubt = 256;
/// A handshake's start PSN is believed if the first request seen is no further past it.
constexpr std::int32_t start_tolerance = 4'096;

/// Whether a packet on another capture interface carries a flow on, as after a bond's failover, and
/// is not a second tap's view of it.
bool carries_on(const Flow& flow, const Packet& packet, const OpcodeInfo& info) {
  if (info.role != Role::request) return flow.peer != nullptr && flow.peer->spans_interfaces;
  if (!flow.requests) return false;
  const StreamTracker& tracker = *flow.requests;
  const std::int32_t ahead = packet.psn - tracker.next_psn();
  if (ahead >= 0) return ahead <= 8;
  return tracker.awaits(packet.psn) && packet.time - tracker.last_time() > sure_copy_window;
}

}  // namespace

TransportTracker::Handshake* TransportTracker::handshake_of(const FlowKey& key) {
  const auto found = handshakes_.find(End{key.src, key.dst, key.qp.dest_qp(), key.qp.vni()});
  return found != handshakes_.end() ? &found->second : nullptr;
}

Flow* TransportTracker::open_flow(const Packet& packet, const OpcodeInfo& info,
                                  const FlowKey& key) {
  Flow* elsewhere = table_.find_elsewhere(key);
  Flow* flow = table_.add(key, packet);
  if (flow == nullptr) return nullptr;
  if (elsewhere != nullptr && carries_on(*elsewhere, packet, info)) {
    elsewhere->spans_interfaces = true;
    flow->retired = true;
    return flow->extras().continues = elsewhere;
  }
  Handshake* own = handshake_of(key);
  if (own == nullptr || own->flow != nullptr) return flow;
  own->flow = flow;
  const Connection& connection = books_.facts.connections[own->connection];
  const std::uint32_t peer_qp = own->is_client ? connection.client_qp : connection.server_qp;
  const Handshake* other = handshake_of({key.dst, key.src, {peer_qp, key.qp.place}});
  if (other != nullptr && other->connection == own->connection && other->flow != nullptr &&
      other->flow->peer == nullptr && !other->flow->retired) {
    pairer_.join(*flow, *other->flow, Pairing::cm);
  }
  return flow;
}

void TransportTracker::on_handshake(const Packet& packet, ConnectionTracker::Event event) {
  const Connection& connection = books_.facts.connections[event.connection];
  for (const bool is_client : {true, false}) {
    FlowKey key = FlowKey::of(packet, false);
    key.src = is_client ? connection.client : connection.server;
    key.dst = is_client ? connection.server : connection.client;
    key.qp.qps = is_client ? connection.server_qp : connection.client_qp;
    Handshake* earlier = handshake_of(key);
    Flow* flow = earlier != nullptr && earlier->flow != nullptr ? earlier->flow : table_.find(key);
    if (event.kind == ConnectionTracker::Event::disconnected) {
      if (flow != nullptr && flow->requests) flow->requests->set_disconnected();
      continue;
    }
    if (flow == nullptr) flow = table_.find_elsewhere(key);
    // Data that the capture stored ahead of the REP is this connection's own.
    const bool predates = flow != nullptr && books_.facts.flows[flow->id].first_frame <
                                                 connection.requests.span.first.frame;
    if (predates) retire(*flow);
    handshakes_[End{key.src, key.dst, key.qp.dest_qp(), key.qp.vni()}] = {
        event.connection, is_client, predates ? nullptr : flow};
  }
}

bool TransportTracker::start_stream(Flow& flow, const Packet& packet, const OpcodeInfo& info) {
  Stream* stream = books_.ledger.add_stream(packet, info.transport);
  if (stream == nullptr) return false;
  books_.facts.flows[flow.id].requests = stream->id;
  Psn first = packet.psn;
  std::uint16_t mtu = flow.peer != nullptr ? flow.peer->mtu : 0;
  if (const Handshake* handshake = handshake_of(flow.key());
      handshake != nullptr && handshake->flow == &flow) {
    Connection& connection = books_.facts.connections[handshake->connection];
    (handshake->is_client ? connection.client_stream : connection.server_stream) = stream->id;
    stream->pairing = Pairing::cm;
    stream->src_qp = handshake->is_client ? connection.client_qp : connection.server_qp;
    mtu = connection.mtu;
    if (const auto& announced =
            handshake->is_client ? connection.client_psn : connection.server_psn) {
      const std::int32_t ahead = packet.psn - Psn{*announced};
      if (ahead > 0 && ahead <= start_tolerance) first = Psn{*announced};
    }
  }
  flow.requests = books_.arena.make<StreamTracker>(books_, *flow.link, *stream, first);
  flow.requests->set_mtu(mtu);
  if (flow.peer != nullptr)
    pairer_.join(flow, *flow.peer, flow.by_handshake ? Pairing::cm : Pairing::inferred);
  return true;
}

void TransportTracker::end_stream(Flow& flow) {
  if (!flow.requests) return;
  pairer_.unlist(flow);
  flow.requests->close();
  flow.requests.reset();
  if (flow.peer != nullptr) flow.peer->answers = nullptr;
}

void TransportTracker::retire(Flow& flow) {
  if (flow.held()) release_held(flow, false);
  pairer_.separate(flow);
  end_stream(flow);
  flow.retired = true;
}

Flow* TransportTracker::start_over(Flow& flow, const Packet& packet) {
  Flow* fresh = table_.add(flow.key(), packet);
  if (fresh != nullptr) retire(flow);
  return fresh;
}

bool TransportTracker::on_unexpected_request(Flow*& flow, const Packet& packet,
                                             const OpcodeInfo& info, Observation& seen) {
  if (flow->held() && (flow->held()->size() >= most_held_by_flow || packets_held_ >= most_held)) {
    flow = release_held(*flow, held_lies_outside(*flow));
  }
  if (flow->requests && !flow->held()) {
    if (flow->peer != nullptr && !flow->by_handshake &&
        flow->requests->disowns_responses(packet, info)) {
      flow->peer->mispaired = true;
      pairer_.separate(*flow);
    }
    const Restart restart = flow->requests->restart_by(packet, info);
    std::vector<FlowId>& in_doubt = flow->link->in_doubt;
    if (restart == Restart::yes) {
      Flow* fresh = start_over(*flow, packet);
      if (fresh == nullptr) return false;
      flow = fresh;
    } else if (restart == Restart::perhaps && in_doubt.size() < most_flows_in_doubt) {
      flow->extras().held = std::make_unique<std::vector<Packet>>();
      in_doubt.push_back(FlowId{flow->id});
      ++flows_in_doubt_;
    }
  }
  if (!flow->held()) return flow->requests || start_stream(*flow, packet, info);
  seen.stream = flow->requests->id();
  if (!is_copy(*flow, packet, seen, [] { return true; })) {
    flow->held()->push_back(packet);
    ++packets_held_;
  }
  return false;
}

void TransportTracker::resolve_doubts(Flow& responder, const Packet& response,
                                      const OpcodeInfo& info) {
  for (const FlowId id : responder.link->reverse->in_doubt) {
    Flow& flow = table_[id];
    const std::vector<Packet>& held = *flow.held();
    const std::int32_t ahead = held.empty() ? -1 : response.psn - held.front().psn;
    const bool to_held =
        ahead >= 0 && (response.psn - held.back().psn <= 0 || info.role == Role::read_response);
    if (flow.peer != &responder && (responder.peer != nullptr || !to_held)) continue;
    const auto messages = std::count_if(held.begin(), held.end(), [](const Packet& each) {
      return opcode_info(each.opcode).first;
    });
    const bool is_new =
        flow.peer != &responder ||
        (to_held && info.has(aeth_header) && flow.requests->msn_starts_over(response, messages));
    release_held(flow, is_new);
    return;
  }
}

Flow* TransportTracker::release_held(Flow& flow, bool is_new_connection) {
  const std::unique_ptr<std::vector<Packet>> held = std::move(flow.extras().held);
  std::erase(flow.link->in_doubt, FlowId{flow.id});
  packets_held_ -= held->size();
  --flows_in_doubt_;
  Flow* target = &flow;
  for (const Packet& packet : *held) {
    const OpcodeInfo& info = opcode_info(packet.opcode);
    if (std::exchange(is_new_connection, false)) {
      if (Flow* fresh = start_over(flow, packet)) target = fresh;
    }
    if (!target->requests && !start_stream(*target, packet, info)) break;
    if (target->peer == nullptr) pairer_.on_unpaired_request(*target, packet);
    Observation seen;
    target->requests->on_request(packet, info, seen);
    if (books_.log != nullptr)
      books_.log->edit(packet.frame, [&](FrameNote& note) { note.take_in(seen); });
  }
  return target;
}

}  // namespace rdmascope
