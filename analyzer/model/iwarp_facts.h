#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "model/latency.h"
#include "model/observation.h"
#include "model/sightings.h"
#include "wire/address.h"
#include "wire/iwarp/fpdu.h"

namespace rdmascope {

/// What happened to the TCP segments that one host sent.
struct TcpTrouble {
  /// Resends that nothing shows to have been needless, and any that followed a timeout.
  Sightings resends;
  /// Of those, how many had no original in the capture, followed a long silence, or repeated data
  /// that had arrived.
  std::uint64_t lost_before_tap = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t already_received = 0;
  /// The last resend is still unacknowledged, although the peer's segments are visible.
  bool unrecovered = false;
  /// Prompt resends of data that the receiver got anyway.
  Sightings needless_resends;
  Sightings late_originals;
  /// Made by a mirror or the network.
  Sightings copies;
  /// The peer closed its receive window.
  Sightings zero_windows;
  bool window_stayed_closed = false;
  Nanos recovery_wait = 0;
  Nanos timeout_wait = 0;
  Nanos window_wait = 0;

  /// Acknowledged, and never captured.
  Sightings capture_holes;
  std::uint64_t capture_missed_bytes = 0;
  /// Never captured, and never seen to be acknowledged.
  Sightings open_holes;
};

enum class Violation : std::uint8_t {
  peer_to_peer_dropped,
  peer_to_peer_unasked,
  no_common_ready_signal,
  wrong_first_message,
  bad_startup,
  wrong_msn,
  wrong_offset,
  invalid_header,
  lost_framing,
  /// These two are habits of old stacks, which work with their own kind.
  shared_msn,
  misplaced_marker,
};

/// What shows a violation in the data. One in the negotiation shows in the start-up frames.
struct ViolationExample {
  Fpdu fpdu;
  /// The MSN or offset that it should have had, and for a tagged FPDU the STag.
  std::uint64_t due = 0;
  std::uint32_t due_stag = 0;
  /// Of a wrong first message: it could have been a ready-to-receive message of another kind.
  bool is_empty = false;
};

struct Violations {
  Sightings events;
  ViolationExample first;
};

struct Termination {
  Fpdu fpdu;
  /// The FPDU that it complains of, if that was found.
  Moment offender;
};

/// One end of a connection, and what it sent.
struct IwarpSide {
  Address host;
  std::uint16_t port = 0;
  /// Its own requests' stream; if it only answers, its peer's.
  StreamId stream = no_stream;
  bool makes_requests = false;
  /// The capture has a segment from it.
  bool was_seen = false;

  std::optional<mpa::Startup> startup;
  Moment startup_at;
  /// What the application put in a reject.
  std::string reject_data;
  /// It closed or reset the connection without having sent a byte.
  Moment hung_up;
  /// Its first FIN or reset.
  Moment closed;

  std::uint64_t fpdus = 0;
  std::array<std::uint64_t, 16> fpdus_by_opcode{};
  std::uint64_t good_crcs = 0;
  Sightings bad_crcs;
  bool has_markers = false;
  /// Bytes in which no FPDU could be found, captured or not.
  std::uint64_t undecoded_bytes = 0;
  std::uint64_t cut_segments = 0;
  /// The payload of its largest TCP segment, and its longest ULPDU with the frame that ends it.
  std::uint32_t largest_segment = 0;
  std::uint32_t largest_ulpdu = 0;
  Moment largest_ulpdu_at;
  /// Of its own READs and atomics, from the request to the end of the response.
  LatencySummary read_latency;
  TcpTrouble tcp;
  std::map<Violation, Violations> violations;
  std::optional<Termination> termination;
};

struct IwarpConnectionFacts {
  /// First the end that was seen first.
  std::array<IwarpSide, 2> sides;
  /// From the start-up frames, or else from the FPDUs. Absent where neither tells.
  std::optional<bool> uses_crc;
  /// Its latest segment.
  Moment last;
};

struct IwarpFacts {
  /// In the order of their streams.
  std::deque<IwarpConnectionFacts> connections;
  /// Sound ones that ended after the list was full.
  std::uint64_t connections_not_listed = 0;
};

}  // namespace rdmascope
