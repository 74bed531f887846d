#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>

#include "model/latency.h"
#include "model/observation.h"
#include "wire/address.h"
#include "wire/infiniband/opcode.h"
#include "wire/packet.h"

namespace rdmascope {

enum class Pairing : std::uint8_t { cm, inferred, unpaired };

constexpr std::string_view pairing_name(Pairing pairing) {
  return pairing == Pairing::cm ? "cm" : pairing == Pairing::inferred ? "inferred" : "unpaired";
}

/// What a stream's first request shows. It never changes.
struct StreamIdentity {
  StreamId id = 0;
  /// iWARP has no QP numbers on the wire, and gives its TCP ports here and in `src_qp`.
  std::uint32_t dst_qp = 0;
  Address src;
  Address dst;
  std::uint32_t vni = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  std::uint16_t src_port = 0;
  std::uint16_t pkey = 0;
  Transport transport = Transport::rc;
  Carrier carrier = Carrier::none;
  std::uint8_t traffic_class = 0;
  std::uint8_t ttl = 0;

  static StreamIdentity of(const Packet& packet, Transport transport) {
    return {0,           packet.dest_qp,   packet.src,     packet.dst,
            packet.vni,  packet.interface, packet.vlan,    packet.src_port,
            packet.pkey, transport,        packet.carrier, packet.traffic_class,
            packet.ttl};
  }
};

/// What later packets add to that, or correct.
struct StreamStatus {
  std::optional<std::uint32_t> src_qp;
  /// The P_Key of the packets that come back, once paired.
  std::optional<std::uint16_t> peer_pkey;
  /// 0 when no packet or handshake shows it.
  std::uint16_t path_mtu = 0;
  /// The payload of the First and Middle packets that each QP of the connection sent; 0 for none.
  std::uint16_t sent_mtu = 0;
  std::uint16_t peer_mtu = 0;
  /// Payload that it was still retrying when it ended, or that was refused. Data that is only in
  /// flight does not count.
  std::uint32_t undelivered_bytes = 0;
  Pairing pairing = Pairing::unpaired;
  /// Unpaired although responses are visible: they fit several streams equally well.
  bool ambiguous = false;
  bool src_port_varies = false;
};

/// Where a stream's time went. The parts add up to its duration.
struct TimeSpent {
  /// With requests outstanding and nothing wrong.
  Nanos sending = 0;
  Nanos idle = 0;
  Nanos nak_recovery = 0;
  Nanos timeout = 0;
  Nanos rnr_wait = 0;
  /// A pause held its priority on the tapped link.
  Nanos paused = 0;

  Nanos lost() const { return nak_recovery + timeout + rnr_wait; }
};

/// A stream's traffic over some time.
struct StreamCounts {
  Span span;
  /// Requests and responses, resends included.
  std::uint64_t packets = 0;
  /// Of those, the requests and READ responses.
  std::uint64_t data_packets = 0;
  std::uint64_t response_packets = 0;
  /// Each byte once, in either direction.
  std::uint64_t payload_bytes = 0;
  std::uint32_t largest_message = 0;
  std::uint32_t most_bytes_in_flight = 0;
  std::uint64_t messages = 0;
  std::array<std::uint64_t, verb_count> messages_by_verb{};
  std::uint64_t retransmitted_packets = 0;
  std::uint64_t naks = 0;
  TimeSpent time_spent;

  void add(const StreamCounts& later);
  /// Returns the counts so far, and starts again from the moment at which they end.
  StreamCounts take() { return std::exchange(*this, {.span = {span.last, span.last}}); }
};

/// The requests from one QP to another, with the responses to them.
struct Stream : StreamIdentity, StreamStatus, StreamCounts {
  LatencySummary ack_latency;
  /// From a message's first packet to the response that completes it.
  Nanos mean_completion = 0;
  Nanos longest_completion = 0;

  std::uint64_t delivered_bytes() const {
    return payload_bytes - std::min<std::uint64_t>(payload_bytes, undelivered_bytes);
  }
  /// Bits of delivered payload a second; 0 for a stream that spans no time.
  double goodput() const {
    return span.duration() > 0 ? 8.0 * delivered_bytes() / to_seconds(span.duration()) : 0;
  }
};

/// Streams in the order of their ids. Some ids are absent where a capture has more streams than are
/// listed, but never one that other facts name.
class Streams {
 public:
  Streams() = default;
  explicit Streams(std::deque<Stream> sorted) : rows_{std::move(sorted)} {}

  /// Null if that stream is not listed.
  const Stream* find(StreamId id) const;
  /// Throws std::out_of_range if that stream is not listed.
  const Stream& operator[](StreamId id) const;
  Stream& operator[](StreamId id) { return const_cast<Stream&>(std::as_const(*this)[id]); }
  /// `stream` has a higher id than all before it.
  void push_back(const Stream& stream) { rows_.push_back(stream); }

  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }
  std::size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }

 private:
  std::deque<Stream> rows_;
};

}  // namespace rdmascope
