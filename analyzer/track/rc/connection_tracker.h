// Follows connection manager exchanges by their communication IDs.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <tuple>

#include "track/rc/host_pair.h"

namespace rdmascope {

class ConnectionTracker {
 public:
  explicit ConnectionTracker(TransportBooks& books) : books_{books} {}

  /// What a message did to a connection, which is an index into TransportFacts::connections.
  struct Event {
    enum { accepted, disconnected } kind;
    std::size_t connection;
  };

  std::optional<Event> on_datagram(const Packet& packet, Bytes datagram);

 private:
  /// The host that chose the ID, its peer, and the ID.
  using Key = std::tuple<Address, Address, std::uint32_t>;

  void on_request(const Packet& packet, Bytes body, bool lookup);
  std::optional<std::size_t> find(const Packet& packet, Bytes body) const;
  Connection* add(const Packet& packet, const Key& key);

  TransportBooks& books_;
  absl::flat_hash_map<Key, std::size_t> by_client_id_;
};

}  // namespace rdmascope
