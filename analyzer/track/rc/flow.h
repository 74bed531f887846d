#pragma once

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <memory>
#include <vector>

#include "base/arena.h"
#include "track/rc/copy_filter.h"
#include "track/rc/stream_tracker.h"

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
  friend bool operator==(const QpKey&, const QpKey&) = default;
};

struct FlowKey {
  Address src;
  Address dst;
  QpKey qp;

  static FlowKey of(const Packet& packet, bool datagram) {
    return {packet.src, packet.dst, QpKey::of(packet, datagram)};
  }

  std::size_t hash() const {
    constexpr std::uint64_t odd = 0x9fb21c651e98df25;
    return mix((src.low() ^ std::rotl(src.high(), 17)) * odd + qp.place,
               (dst.low() ^ std::rotl(dst.high(), 41)) * odd + qp.qps);
  }
  friend bool operator==(const FlowKey&, const FlowKey&) = default;
};

/// Responses that have not been paired with their requests yet.
struct LooseResponses {
  /// Their bytes are gone; only their values may be read.
  Packet latest;
  std::unique_ptr<Packet> fatal;
  Sightings all;
  Sightings sequence_naks;
  Sightings rnr_naks;
  Sightings resends;
  std::uint64_t payload_bytes = 0;
  /// For READ responses: their lane, and the PSN that it counts from.
  std::unique_ptr<PsnWindow> lane;
  Psn lane_start;
  /// How often each candidate failed to fit.
  absl::flat_hash_map<FlowId, std::uint8_t> misfits;
  std::uint8_t attempts = 0;
  /// Another flow NAKed the same PSN at the same time as its latest.
  bool rivalled = false;
  std::uint64_t next_attempt = 0;
};

/// It fills one cache line, so what few flows need lies apart.
class alignas(cache_line) Flow {
 public:
  struct Extras {
    /// Set where this key is another capture interface's view of that flow.
    Flow* continues = nullptr;
    std::unique_ptr<LooseResponses> loose;
    /// Requests that may be a new connection's.
    std::unique_ptr<std::vector<Packet>> held;
  };

  HostLink* link = nullptr;
  QpKey qp;
  Arena::Owner<StreamTracker> requests;
  /// The opposite flow, whose requests this one answers.
  Flow* peer = nullptr;
  /// The peer's `requests`, kept here to spare each response a cache miss.
  StreamTracker* answers = nullptr;
  FlowId id : 24 = 0;
  bool ids_vary : 1 = false;
  bool had_good_crc : 1 = false;
  /// Listed among its link's unpaired flows, under its stream's anchor.
  bool listed : 1 = false;
  bool by_handshake : 1 = false;
  bool spans_interfaces : 1 = false;
  /// Its responses were paired wrongly once, so only an exact fit will do.
  bool mispaired : 1 = false;
  /// It takes no more packets: its connection is over, or it continues another flow.
  bool retired : 1 = false;
  std::uint16_t first_ip_id = 0;
  std::uint16_t mtu = 0;

  FlowKey key() const { return {link->src, link->dst, qp}; }
  bool takes(const Packet& packet) const {
    const QpKey own = QpKey::of(packet, false);
    // One branch for all.
    return ((own.qps ^ qp.qps) | (own.place ^ qp.place) | differences(link->src, packet.src) |
            differences(link->dst, packet.dst) | (retired ? 1 : 0)) == 0;
  }
  Flow* continues() const { return extras_ ? extras_->continues : nullptr; }
  LooseResponses* loose() const { return extras_ ? extras_->loose.get() : nullptr; }
  std::vector<Packet>* held() const { return extras_ ? extras_->held.get() : nullptr; }
  Extras& extras() {
    if (!extras_) extras_ = std::make_unique<Extras>();
    return *extras_;
  }

 private:
  static std::uint64_t differences(const Address& a, const Address& b) {
    return (a.high() ^ b.high()) | (a.low() ^ b.low());
  }

  std::unique_ptr<Extras> extras_;
};
static_assert(sizeof(Flow) == cache_line);

}  // namespace rdmascope
