#include "track/rc/connection_tracker.h"

#include "wire/infiniband/cm.h"
#include "wire/infiniband/mad.h"

namespace rdmascope {
namespace {

bool reaches(Bytes body, const Field& field) {
  return body.size() >= field.bits.first_byte() + field.bits.byte_count();
}

/// 0 where a snap length cut the field off.
std::uint64_t value_of(Bytes body, const Field& field) {
  return reaches(body, field) ? read_bits(body.data(), field.bits) : 0;
}

std::optional<std::uint8_t> byte_of(Bytes body, const Field& field) {
  if (!reaches(body, field)) return std::nullopt;
  return static_cast<std::uint8_t>(value_of(body, field));
}

void add_request(Connection& connection, const Packet& packet) {
  connection.requests.add(packet.moment());
  if (packet.has_ethernet()) connection.next_hop = packet.dst_mac();
  connection.interface = packet.interface;
  connection.vlan = packet.vlan;
}

}  // namespace

ConnectionTracker::Entry ConnectionTracker::add(const Packet& packet, const Key& key) {
  if (open_.size() + over_.size() >= open_connection_limit.value) {
    if (over_.empty()) output_.reached(open_connection_limit, packet.moment());
    end(over_.empty() ? open_.begin() : over_.begin());
  }
  const auto& [client, server, id] = key;
  return by_client_id_[key] = open_.insert(
             open_.end(),
             {{.client = client, .server = server, .ttl = packet.ttl, .carrier = packet.carrier},
              id});
}

void ConnectionTracker::set_over(Entry entry) {
  over_.splice(over_.end(), entry->over_since ? over_ : open_, entry);
  entry->over_since = now_;
}

std::array<ConnectionTracker::EndKey, 2> ConnectionTracker::end_keys(const Exchange& exchange) {
  const Connection& facts = exchange.facts;
  return {EndKey{facts.client, facts.server, facts.server_qp, exchange.vni},
          EndKey{facts.server, facts.client, facts.client_qp, exchange.vni}};
}

void ConnectionTracker::end(Entry entry) {
  const Connection& facts = entry->facts;
  output_.on_event(facts);
  const auto listed = by_client_id_.find(Key{facts.client, facts.server, entry->client_id});
  if (listed != by_client_id_.end() && listed->second == entry) by_client_id_.erase(listed);
  for (const EndKey& key : end_keys(*entry)) {
    const auto found = ends_.find(key);
    if (found != ends_.end() && found->second.connection == &facts) ends_.erase(found);
  }
  (entry->over_since ? over_ : open_).erase(entry);
}

void ConnectionTracker::advance_to(Tick now) {
  // A request that missed its answer may come again this much later.
  constexpr Tick patience = 60;
  now_ = now;
  while (!over_.empty() && now - over_.front().over_since.value_or(now) > patience)
    end(over_.begin());
}

void ConnectionTracker::describe_open(EventSink& sink) const {
  for (const auto* exchanges : {&over_, &open_}) {
    for (const Exchange& exchange : *exchanges) sink.on_event(exchange.facts);
  }
}

ConnectionTracker::EndKey ConnectionTracker::end_key(const FlowKey& key) {
  return {key.src, key.dst, key.qp.dest_qp(), key.qp.vni()};
}

ConnectionTracker::End* ConnectionTracker::end_of(const FlowKey& key) {
  const auto found = ends_.find(end_key(key));
  return found != ends_.end() ? &found->second : nullptr;
}

void ConnectionTracker::forget(const Flow& flow) {
  if (ends_.empty()) return;
  const auto found = ends_.find(end_key(flow.key()));
  if (found != ends_.end() && found->second.flow == &flow) ends_.erase(found);
}

void ConnectionTracker::on_request(const Packet& packet, Bytes body, bool lookup) {
  namespace request = cm::request;
  const Key key{packet.src, packet.dst, read<cm::local_id>(body.data())};
  const std::uint32_t qp = lookup ? 0 : value_of(body, request::qp);
  if (const auto found = by_client_id_.find(key); found != by_client_id_.end()) {
    Connection& known = found->second->facts;
    if (known.client_qp == qp && known.ready.frame == 0 && known.disconnected.frame == 0) {
      add_request(known, packet);
      return;
    }
  }
  Connection* connection = &add(packet, key)->facts;
  connection->lookup = lookup;
  add_request(*connection, packet);
  connection->service_id = value_of(body, request::service_id);
  if (cm::is_rdma_cm_service(connection->service_id))
    connection->port = connection->service_id & 0xffff;
  if (lookup) return;
  connection->client_qp = qp;
  connection->client_read_depth = value_of(body, request::initiator_depth);
  connection->offered_initiator_depth = byte_of(body, request::initiator_depth);
  connection->offered_responder_resources = byte_of(body, request::responder_resources);
  connection->traffic_class = byte_of(body, request::tclass);
  // A message's start PSN and RNR retry count are for the other side to use.
  if (reaches(body, request::start_psn))
    connection->server_psn = value_of(body, request::start_psn);
  connection->server_rnr_retry = value_of(body, request::rnr_retry);
  connection->retry_count = value_of(body, request::retry_count);
  connection->pkey = value_of(body, request::pkey);
  const auto mtu_code = value_of(body, request::mtu);
  connection->mtu = mtu_code >= 1 && mtu_code <= 5 ? 128 << mtu_code : 0;
  connection->ack_timeout = value_of(body, request::ack_timeout);
}

std::optional<ConnectionTracker::Entry> ConnectionTracker::find(const Packet& packet,
                                                                Bytes body) const {
  for (const Key& key : {Key{packet.dst, packet.src, read<cm::remote_id>(body.data())},
                         Key{packet.src, packet.dst, read<cm::local_id>(body.data())}}) {
    if (const auto found = by_client_id_.find(key); found != by_client_id_.end())
      return found->second;
  }
  return std::nullopt;
}

std::optional<ConnectionTracker::Change> ConnectionTracker::on_datagram(const Packet& packet,
                                                                        Bytes datagram) {
  const Bytes body = datagram.subspan(mad::layout.size);
  if (!reaches(body, cm::remote_id)) return std::nullopt;
  const std::uint16_t message = read<mad::attribute>(datagram.data());
  if (message == cm::req || message == cm::sidr_req) {
    on_request(packet, body, message == cm::sidr_req);
    return std::nullopt;
  }
  if (message == cm::sidr_rep) {
    const auto found =
        by_client_id_.find(Key{packet.dst, packet.src, read<cm::local_id>(body.data())});
    if (found == by_client_id_.end()) return std::nullopt;
    Connection& lookup = found->second->facts;
    lookup.reject_reason = value_of(body, cm::lookup_reply::status);
    lookup.replies.add(packet.moment());
    if (lookup.reject_reason != 0) lookup.rejected = packet.moment();
    set_over(found->second);
    return std::nullopt;
  }

  std::optional<Entry> entry = find(packet, body);
  // A reject is worth reporting even where its request was not captured.
  if (!entry && message == cm::rej)
    entry = add(packet, {packet.dst, packet.src, read<cm::remote_id>(body.data())});
  if (!entry) return std::nullopt;
  Connection& connection = (*entry)->facts;
  if (message == cm::dreq || message == cm::rej) set_over(*entry);
  const auto first_time = [&](Moment& moment) {
    if (moment.frame != 0) return false;
    moment = packet.moment();
    return true;
  };
  if (message == cm::mra) first_time(connection.receipt);
  if (message == cm::rtu) first_time(connection.ready);
  if (message == cm::dreq && first_time(connection.disconnected))
    return Change{Change::disconnected, connection};
  if (message == cm::rej && first_time(connection.rejected)) {
    connection.rejected_by_client = packet.src == connection.client && packet.src != packet.dst;
    connection.reject_reason = value_of(body, cm::reject::reason);
    connection.reject_private_data = value_of(body, cm::reject::private_data);
  }
  if (message != cm::rep) return std::nullopt;
  connection.replies.add(packet.moment());
  if (connection.replies.count > 1) return std::nullopt;
  connection.server_qp = value_of(body, cm::reply::qp);
  if (reaches(body, cm::reply::start_psn))
    connection.client_psn = value_of(body, cm::reply::start_psn);
  connection.client_rnr_retry = value_of(body, cm::reply::rnr_retry);
  connection.server_read_depth = value_of(body, cm::reply::initiator_depth);
  if (reaches(body, cm::reply::responder_resources)) {
    connection.client_read_depth = value_of(body, cm::reply::responder_resources);
  }
  if (connection.client_qp == 0 || connection.server_qp == 0) return std::nullopt;
  (*entry)->vni = packet.vni;
  return Change{Change::accepted, connection};
}

}  // namespace rdmascope
