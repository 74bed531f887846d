#pragma once

#include <absl/container/flat_hash_map.h>
#include <boost/intrusive/list_hook.hpp>

#include <bit>
#include <memory>
#include <vector>

#include "track/clock.h"
#include "track/rc/copy_filter.h"
#include "track/rc/datagram_stream.h"
#include "track/rc/rc_stream.h"
#include "track/traffic/flow_traffic.h"

namespace rdmascope {

/// What tells the flows from one host to another apart.
struct QpKey {
  /// The destination QP, and for datagrams the source QP above it.
  std::uint64_t qps = 0;
  /// VNI, VLAN and capture interface.
  std::uint64_t place = 0;

  static QpKey of(const Packet& packet, bool datagram) {
    // A cooked capture shows one packet both with and without its tag.
    const std::uint64_t vlan = packet.cooked ? 0 : packet.vlan;
    return {packet.dest_qp | (datagram ? (std::uint64_t{packet.src_qp()} + 1) << 32 : 0),
            std::uint64_t{packet.vni} << 32 | vlan << 16 | packet.interface};
  }

  std::uint32_t dest_qp() const { return static_cast<std::uint32_t>(qps); }
  std::uint32_t vni() const { return place >> 32; }
  std::uint16_t vlan() const { return place >> 16; }
  std::uint16_t interface() const { return place; }
  QpKey on_interface(std::uint16_t other) const { return {qps, place >> 16 << 16 | other}; }
  friend bool operator==(const QpKey&, const QpKey&) = default;
};

inline std::uint64_t folded(const Address& address) {
  return address.low() ^ std::rotl(address.high(), 17);
}

struct FlowKey {
  Address src;
  Address dst;
  QpKey qp;

  static FlowKey of(const Packet& packet, bool datagram) {
    return {packet.src, packet.dst, QpKey::of(packet, datagram)};
  }

  std::uint64_t hash() const {
    constexpr std::uint64_t odd = 0x9fb21c651e98df25;
    return mix(folded(src) * odd + qp.place, folded(dst) * odd + qp.qps);
  }
  friend bool operator==(const FlowKey&, const FlowKey&) = default;
};

/// A packet that outlives the batch that it came in, with the start of its bytes.
class KeptPacket {
 public:
  KeptPacket() = default;
  KeptPacket(const Packet& packet, std::size_t payload_bytes) : packet_{packet} {
    const std::size_t wanted = payload_bytes != 0 ? packet.payload_at + payload_bytes : 0;
    bytes_.assign(packet.data, packet.data + std::min<std::size_t>(packet.captured_length, wanted));
    packet_.data = bytes_.data();
    packet_.captured_length = bytes_.size();
  }
  KeptPacket(KeptPacket&&) = default;
  KeptPacket& operator=(KeptPacket&&) = default;

  const Packet& operator*() const { return packet_; }
  const Packet* operator->() const { return &packet_; }

 private:
  Packet packet_;
  std::vector<std::uint8_t> bytes_;
};

/// Responses that have not been paired with their requests yet.
struct LooseResponses {
  KeptPacket latest;
  std::optional<FatalNak> fatal;
  Sightings all;
  Sightings sequence_naks;
  Sightings rnr_naks;
  Sightings resends;
  std::uint64_t payload_bytes = 0;
  /// For READ responses: their window, and the PSN that it counts from.
  std::unique_ptr<PsnWindow> window;
  Psn window_start;
  /// How often each candidate failed to fit, by its flow's number.
  absl::flat_hash_map<std::uint32_t, std::uint8_t> misfits;
  std::uint8_t attempts = 0;
  /// Another flow NAKed the same PSN at the same time as its latest.
  bool rivalled = false;
  std::uint64_t next_attempt = 0;
};

using TimerHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// All that one host sends to one QP of another: requests, responses and CNPs. A connection is two
/// flows, and carries up to two streams.
struct alignas(cache_line) Flow {
  /// What few flows need.
  struct Extras {
    /// Set where this key is only another capture interface's view of that flow.
    Flow* continues = nullptr;
    /// The flows that continue this one.
    std::vector<Flow*> aliases;
    std::unique_ptr<LooseResponses> loose;
    /// Requests that may be a new connection's.
    std::optional<std::vector<KeptPacket>> held;
  };

  Direction* direction = nullptr;
  QpKey qp;
  /// The stream whose requests it carries. FlowTable frees it.
  RcStream* requests = nullptr;
  /// The opposite flow of the connection.
  Flow* peer = nullptr;
  /// A cached copy of peer->requests, which spares each response a cache miss.
  RcStream* answers = nullptr;
  std::unique_ptr<Extras> extras;
  /// Counts the flows of its pair of hosts.
  std::uint32_t number = 0;
  /// The payload of its First and Middle packets; 0 if it had none.
  std::uint16_t mtu = 0;
  /// It has had a packet in the present tick.
  bool active : 1 = false;
  /// Its stream has been wound up for want of traffic.
  bool asleep : 1 = false;
  /// It takes no more packets: its connection was replaced, or it continues another flow.
  bool retired : 1 = false;
  bool disconnected : 1 = false;
  bool ids_vary : 1 = false;
  bool had_good_crc : 1 = false;
  bool spans_interfaces : 1 = false;
  bool by_handshake : 1 = false;
  /// Its responses were paired wrongly once, so only an exact fit will do.
  bool mispaired : 1 = false;
  /// Only PSNs tie its responses to the peer's requests, and later PSNs may refute that.
  bool on_trial : 1 = false;
  /// Direction::unpaired lists it, under `anchor`.
  bool listed : 1 = false;
  FlowTraffic traffic;

  // Its first packet gives these.
  FrameNumber first_frame = 0;
  std::uint16_t first_ip_id = 0;
  std::uint16_t pkey = 0;
  Psn anchor;
  /// In place of `requests`, on UD.
  std::unique_ptr<DatagramStream> datagrams;
  /// Its place in one of FlowTable's queues, and the tick from which it has been quiet.
  TimerHook timer;
  Tick quiet_since = 0;

  FlowKey key() const { return {direction->src, direction->dst, qp}; }
  bool has_key(const FlowKey& key) const {
    return qp == key.qp && direction->src == key.src && direction->dst == key.dst;
  }
  bool takes(const Packet& packet, bool datagram) const {
    const auto differences = [](const Address& a, const Address& b) {
      return (a.high() ^ b.high()) | (a.low() ^ b.low());
    };
    const QpKey key = QpKey::of(packet, datagram);
    // One branch serves for all.
    return ((key.qps ^ qp.qps) | (key.place ^ qp.place) | differences(direction->src, packet.src) |
            differences(direction->dst, packet.dst) | (retired ? 1 : 0)) == 0;
  }
  /// Whether its connection has been replaced or disconnected.
  bool is_over() const {
    return retired || disconnected || (peer != nullptr && peer->disconnected);
  }
  void check_invariants() const {
    invariant(peer == nullptr || peer->peer == this, "pairing is mutual");
    invariant(answers == (peer != nullptr ? peer->requests : nullptr), "`answers` is up to date");
    invariant(!listed || (requests != nullptr && peer == nullptr),
              "only unpaired requests are listed");
    invariant(held() == nullptr || requests != nullptr, "requests are held only beside a stream");
    if (requests != nullptr) requests->check_invariants();
    if (answers != nullptr) answers->check_invariants();
  }
  Flow* continues() const { return extras ? extras->continues : nullptr; }
  LooseResponses* loose() const { return extras ? extras->loose.get() : nullptr; }
  std::vector<KeptPacket>* held() const {
    return extras && extras->held ? &*extras->held : nullptr;
  }
  Extras& add_extras() {
    if (!extras) extras = std::make_unique<Extras>();
    return *extras;
  }
};

}  // namespace rdmascope
