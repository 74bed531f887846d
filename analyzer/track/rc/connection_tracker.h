// Follows connection manager exchanges by their communication IDs, and ties them to their flows.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <list>
#include <optional>
#include <tuple>

#include "track/rc/flow.h"

namespace rdmascope {

class ConnectionTracker {
 public:
  /// What a message did to a connection.
  struct Change {
    enum Kind : std::uint8_t { accepted, disconnected };
    Kind kind;
    Connection& connection;
  };
  /// The packets that one side of an accepted connection sends.
  struct End {
    Connection* connection;
    bool is_client;
    /// Null until one is seen.
    Flow* flow;
  };

  explicit ConnectionTracker(ShardOutput& output) : output_{output} {}

  std::optional<Change> on_datagram(const Packet& packet, Bytes datagram);

  /// Null if no handshake named this QP.
  End* end_of(const FlowKey& key);
  void set_end(const FlowKey& key, const End& end) { ends_.insert_or_assign(end_key(key), end); }
  /// The flow is about to be freed.
  void forget(const Flow& flow);

  /// Emits and frees the exchanges that have long been over.
  void advance_to(Tick now);
  /// Tells `sink` of the others, as they stand.
  void describe_open(EventSink& sink) const;

 private:
  struct Exchange {
    Connection facts;
    std::uint32_t client_id = 0;
    std::uint32_t vni = 0;
    /// When it was rejected or disconnected.
    std::optional<Tick> over_since;
  };
  using Entry = std::list<Exchange>::iterator;
  /// The host that chose the ID, its peer, and the ID.
  using Key = std::tuple<Address, Address, std::uint32_t>;
  /// Sender, receiver, destination QP and VNI.
  using EndKey = std::tuple<Address, Address, std::uint32_t, std::uint32_t>;

  static EndKey end_key(const FlowKey& key);
  static std::array<EndKey, 2> end_keys(const Exchange& exchange);
  void on_request(const Packet& packet, Bytes body, bool lookup);
  std::optional<Entry> find(const Packet& packet, Bytes body) const;
  Entry add(const Packet& packet, const Key& key);
  void set_over(Entry entry);
  void end(Entry entry);

  ShardOutput& output_;
  Tick now_ = 0;
  /// Oldest first.
  std::list<Exchange> open_;
  std::list<Exchange> over_;
  absl::flat_hash_map<Key, Entry> by_client_id_;
  absl::flat_hash_map<EndKey, End> ends_;
};

}  // namespace rdmascope
