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

}  // namespace

Connection* ConnectionTracker::add(const Packet& packet, const Key& key) {
  auto& connections = books_.facts.connections;
  if (connections.size() >= connection_limit.value) {
    books_.ledger.reached(connection_limit, packet.moment());
    return nullptr;
  }
  by_client_id_[key] = connections.size();
  Connection& connection = connections.emplace_back();
  connection.client = std::get<0>(key);
  connection.server = std::get<1>(key);
  connection.carrier = packet.carrier;
  connection.ttl = packet.ttl;
  return &connection;
}

void ConnectionTracker::on_request(const Packet& packet, Bytes body, bool lookup) {
  namespace request = cm::request;
  const Key key{packet.src, packet.dst, read<cm::local_id>(body.data())};
  const std::uint32_t qp = lookup ? 0 : value_of(body, request::qp);
  if (const auto found = by_client_id_.find(key); found != by_client_id_.end()) {
    Connection& known = books_.facts.connections[found->second];
    if (known.client_qp == qp && known.ready.frame == 0 && known.disconnected.frame == 0) {
      known.requests.add(packet.moment());
      return;
    }
  }
  Connection* connection = add(packet, key);
  if (connection == nullptr) return;
  connection->lookup = lookup;
  connection->requests.add(packet.moment());
  connection->service_id = value_of(body, request::service_id);
  if (cm::is_rdma_cm_service(connection->service_id))
    connection->port = connection->service_id & 0xffff;
  if (lookup) return;
  connection->client_qp = qp;
  connection->client_read_depth = value_of(body, request::initiator_depth);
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

std::optional<std::size_t> ConnectionTracker::find(const Packet& packet, Bytes body) const {
  for (const Key& key : {Key{packet.dst, packet.src, read<cm::remote_id>(body.data())},
                         Key{packet.src, packet.dst, read<cm::local_id>(body.data())}}) {
    if (const auto found = by_client_id_.find(key); found != by_client_id_.end())
      return found->second;
  }
  return std::nullopt;
}

std::optional<ConnectionTracker::Event> ConnectionTracker::on_datagram(const Packet& packet,
                                                                       Bytes datagram) {
  const Bytes body = datagram.subspan(mad::layout.size);
  if (!reaches(body, cm::remote_id)) return std::nullopt;
  auto& connections = books_.facts.connections;
  const std::uint16_t message = read<mad::attribute>(datagram.data());
  if (message == cm::req || message == cm::sidr_req) {
    on_request(packet, body, message == cm::sidr_req);
    return std::nullopt;
  }
  if (message == cm::sidr_rep) {
    const auto found =
        by_client_id_.find(Key{packet.dst, packet.src, read<cm::local_id>(body.data())});
    if (found == by_client_id_.end()) return std::nullopt;
    Connection& lookup = connections[found->second];
    lookup.reject_reason = value_of(body, cm::lookup_reply::status);
    lookup.replies.add(packet.moment());
    if (lookup.reject_reason != 0) lookup.rejected = packet.moment();
    return std::nullopt;
  }

  std::optional<std::size_t> index = find(packet, body);
  // A reject is worth reporting even where its request was not captured.
  if (!index && message == cm::rej &&
      add(packet, {packet.dst, packet.src, read<cm::remote_id>(body.data())}) != nullptr) {
    index = connections.size() - 1;
  }
  if (!index) return std::nullopt;
  Connection& connection = connections[*index];
  const auto first_time = [&](Moment& moment) {
    if (moment.frame != 0) return false;
    moment = packet.moment();
    return true;
  };
  if (message == cm::mra) first_time(connection.receipt);
  if (message == cm::rtu) first_time(connection.ready);
  if (message == cm::dreq && first_time(connection.disconnected))
    return Event{Event::disconnected, *index};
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
  return Event{Event::accepted, *index};
}

}  // namespace rdmascope
