#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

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

/// Where a stream's time went. The parts add up to its duration.
struct TimeSpent {
  /// With requests outstanding and nothing wrong.
  Nanos sending = 0;
  Nanos idle = 0;
  Nanos nak_recovery = 0;
  Nanos timeout = 0;
  Nanos rnr_wait = 0;

  Nanos lost() const { return nak_recovery + timeout + rnr_wait; }
};

/// The requests from one QP to another, with the responses to them.
struct Stream {
  StreamId id = 0;
  Transport transport = Transport::rc;
  Carrier carrier = Carrier::none;
  Pairing pairing = Pairing::unpaired;
  /// Unpaired although responses are visible: they fit several streams equally well.
  bool ambiguous = false;
  Address src;
  Address dst;
  /// iWARP has no QP numbers on the wire, and gives its TCP ports here.
  std::uint32_t dst_qp = 0;
  std::optional<std::uint32_t> src_qp;
  std::uint32_t vni = 0;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  /// The first UDP source port, and whether others followed.
  std::uint16_t src_port = 0;
  bool src_port_varies = false;
  /// Of the first request.
  std::uint8_t traffic_class = 0;
  std::uint8_t ttl = 0;
  std::uint16_t pkey = 0;
  /// 0 when no packet or handshake shows it.
  std::uint16_t path_mtu = 0;

  Span span;
  /// Requests and responses, resends included.
  std::uint64_t packets = 0;
  std::uint64_t response_packets = 0;
  std::uint64_t messages = 0;
  std::array<std::uint64_t, verb_count> messages_by_verb{};
  /// Each byte once, in either direction.
  std::uint64_t payload_bytes = 0;
  std::uint64_t retransmitted_packets = 0;
  std::uint64_t naks = 0;
  std::uint32_t largest_message = 0;
  std::uint32_t most_bytes_in_flight = 0;
  LatencySummary ack_latency;
  /// From a message's first packet to the response that completes it.
  Nanos mean_completion = 0;
  Nanos longest_completion = 0;
  TimeSpent time_spent;

  /// Bits of payload a second; 0 for a stream that spans no time.
  double goodput() const {
    return span.duration() > 0 ? 8.0 * payload_bytes / to_seconds(span.duration()) : 0;
  }
};

/// By id. A deque, so that references last.
using Streams = std::deque<Stream>;

}  // namespace rdmascope
