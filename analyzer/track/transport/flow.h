#pragma once

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <memory>
#include <vector>

#include "track/transport/copy_filter.h"
#include "track/transport/stream_tracker.h"

namespace rdmascope {

struct FlowKey {
  Address src;
  Address dst;
  /// The destination QP, and for datagrams the source QP above it.
  std::uint64_t qps = 0;
  /// VNI, VLAN and capture interface.
  std::uint64_t place = 0;

  static FlowKey of(const Packet& packet, bool datagram) {
    // A cooked capture shows one packet both with and without its tag.
    const std::uint64_t vlan = packet.cooked ? 0 : packet.vlan;
    return {packet.src, packet.dst,
            packet.dest_qp | (datagram ? (std::uint64_t{packet.src_qp()} + 1) << 32 : 0),
            std::uint64_t{packet.vni} << 32 | vlan << 16 | packet.interface};
  }

  std::uint32_t dest_qp() const { return static_cast<std::uint32_t>(qps); }
  std::uint32_t vni() const { return place >> 32; }
  std::uint16_t vlan() const { return place >> 16; }
  std::uint16_t interface() const { return place; }
  std::size_t hash() const {
    return mix(
        mix(src.low() ^ std::rotl(src.high(), 17), dst.low() ^ std::rotl(dst.high(), 41)) ^ place,
        qps);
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
  std::unique_ptr<Lane> lane;
  Psn lane_start;
  /// How often each candidate failed to fit.
  absl::flat_hash_map<FlowId, std::uint8_t> misfits;
  std::uint8_t attempts = 0;
  /// Another flow NAKed the same PSN at the same time as its latest.
  bool rivalled = false;
  std::uint64_t next_attempt = 0;
};

struct alignas(64) Flow {
  FlowKey key;
  std::unique_ptr<StreamTracker> requests;
  /// The opposite flow, whose requests this one answers.
  Flow* peer = nullptr;
  /// The peer's `requests`, kept here to spare each response a cache miss.
  StreamTracker* answers = nullptr;
  HostLink* link = nullptr;
  FlowId id = no_flow;
  FlowId peer_id = no_flow;
  /// For datagrams, which need no tracker.
  StreamId datagram_stream = no_stream;
  Psn anchor;
  std::uint16_t first_ip_id = 0;
  std::uint16_t mtu = 0;
  bool ids_vary : 1 = false;
  bool had_good_crc : 1 = false;
  /// Listed among its link's unpaired flows, under `anchor`.
  bool listed : 1 = false;
  bool by_handshake : 1 = false;
  bool spans_interfaces : 1 = false;
  /// Its responses were paired wrongly once, so only an exact fit will do.
  bool mispaired : 1 = false;
  /// Its connection is over, and its key is free for another.
  bool retired : 1 = false;
  /// Set where this key is another capture interface's view of that flow.
  Flow* continues = nullptr;
  std::unique_ptr<LooseResponses> loose;
  /// Requests that may be a new connection's.
  std::unique_ptr<std::vector<Packet>> held;
};
static_assert(sizeof(Flow) == 128);

}  // namespace rdmascope
