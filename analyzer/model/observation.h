#pragma once

#include <cstdint>
#include <utility>

#include "base/time.h"
#include "wire/address.h"

namespace rdmascope {

/// A sender and a receiver.
using HostPair = std::pair<Address, Address>;

using StreamId = std::uint32_t;
inline constexpr StreamId no_stream = ~StreamId{0};

namespace mark {
enum : std::uint16_t {
  retransmission = 1 << 0,
  /// PSNs before this one have not been seen.
  gap = 1 << 1,
  out_of_order = 1 << 2,
  /// A copy made by a mirror or the network.
  duplicate = 1 << 3,
  /// Acknowledges packets that are not in the capture.
  acked_unseen = 1 << 4,
  /// The first resend after a silence.
  timeout = 1 << 5,
  duplicate_ack = 1 << 6,
  anomalies = (1 << 7) - 1,
  /// Has a place in its stream's sequence, so its relative PSN means something.
  sequenced = 1 << 7,
  ends_message = 1 << 8,
};
}  // namespace mark

/// What was known of a packet when it was seen.
struct Observation {
  /// Responses belong to the stream that they answer, and a CNP to the stream that it slows.
  StreamId stream = no_stream;
  std::uint16_t marks = 0;
  /// The PSN counted from the stream's first, without wrapping.
  std::int64_t sequence = 0;
  /// On a response, the time since the request that it acknowledges; else negative.
  Nanos ack_rtt = -1;
  /// On an iWARP segment, the payload of the FPDUs that it completes.
  std::uint32_t delivered_bytes = 0;

  bool has(std::uint16_t mask) const { return (marks & mask) != 0; }
};

}  // namespace rdmascope
