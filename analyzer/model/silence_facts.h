// What bears on requests that got no answer or a refusal, and on senders that break the rules.
#pragma once

#include <cstdint>
#include <optional>

#include "model/observation.h"
#include "model/sightings.h"
#include "wire/address.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {

/// A standard Ethernet link carries this much payload, so nothing smaller is stopped by its size.
inline constexpr std::uint32_t payload_that_always_fits = 1024;

/// A READ that was asked for again and again, with no new request after it.
struct StuckRead {
  Sightings repeats;
  std::uint32_t psn = 0;
  /// The payload of its first response: as seen, or else as its length and the MTU imply.
  std::uint32_t response_size = 0;
  bool size_known = false;
  bool responses_pass_tap = false;
  /// An earlier response of this stream was too large for a standard Ethernet link.
  bool large_ones_worked = false;
};

/// What a stream was still waiting for after its last packet.
struct Backlog {
  StreamId stream = 0;
  /// The stream's last packet. Any later one outdates the backlog.
  FrameNumber as_of = 0;
  /// The first and the last unanswered request that demands an answer. Empty if none does.
  Span demands;
  std::uint32_t demand_count = 0;
  /// The first that is not acknowledged.
  std::uint32_t psn = 0;
  std::uint64_t packets = 0;
  /// When an answer last moved the stream on; 0 if none did.
  Nanos last_progress = 0;
  /// Smoothed, so it leans to the latest answers.
  Nanos round_trip = 0;
  /// Where its requests are sent; absent without an Ethernet header.
  std::optional<Mac> next_hop;
  /// A NAK or a resend has already shown trouble with these requests.
  bool recovering = false;
  std::optional<StuckRead> stuck_read;
};

/// What the responder had completed on a stream.
struct Served {
  std::uint64_t messages = 0;
  /// Of the latest WRITE, READ or atomic.
  std::optional<std::uint32_t> rkey;
  std::uint32_t largest_send = 0;
  /// The most READs that were outstanding when one that it served was sent.
  std::uint32_t read_depth = 0;
};

enum class Offence : std::uint8_t { psn_reused, response_outside_window, rnr_wait_cut_short };

/// Offences of one kind on the streams from one host to another.
struct Offences {
  Sightings events;
  // The rest is of the first.
  StreamId stream = no_stream;
  std::uint32_t psn = 0;
  /// The packet that it contradicts: the PSN's first use, or the RNR NAK.
  Moment earlier;
  Verb earlier_verb = Verb::other;
  Verb verb = Verb::other;
  /// The PSN that the requester would have used next.
  std::uint32_t next_psn = 0;
  Nanos wait_asked = 0;
};

}  // namespace rdmascope
