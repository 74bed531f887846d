#pragma once

#include <cstdint>

#include "base/time.h"
#include "model/observation.h"

namespace rdmascope {

/// The part that a packet plays in its transport's recovery from loss.
enum class Duty : std::uint8_t {
  /// TCP that is not known to be iWARP. It only shows which hosts talk through the segment.
  bystander,
  request,
  acknowledgement,
  sequence_nak,
  other_nak,
  read_response,
  cnp,
  /// UC, UD and unknown opcodes, which nothing acknowledges.
  unreliable,
  iwarp_segment,
};

/// One packet passing one of a segment's two points, which are sides 0 and 1.
struct Passage {
  std::uint64_t fingerprint = 0;
  /// By its own point's clock.
  Moment moment;
  /// By the clock of side 0.
  Nanos aligned_time = 0;
  /// Index of its flow, and of its sender and receiver, in the segment.
  std::uint32_t flow = 0;
  std::uint32_t direction = 0;
  /// As its own point numbers streams.
  StreamId stream = no_stream;
  /// The PSN; or TCP's sequence and acknowledgement numbers and payload length.
  std::uint32_t sequence = 0;
  std::uint32_t acknowledged = 0;
  std::uint32_t payload_length = 0;
  std::uint32_t wire_length = 0;
  Duty duty = Duty::bystander;
  std::uint8_t dscp = 0;
  std::uint8_t ecn = 0;
  std::uint8_t pcp_or_sl = 0;
  std::uint8_t ttl = 0;
  bool tagged : 1 = false;
  bool native : 1 = false;
  bool has_traffic_class : 1 = false;
  bool icrc_good : 1 = false;
  bool icrc_bad : 1 = false;
  /// Made by a mirror or the network.
  bool copy : 1 = false;
  bool resent : 1 = false;
  bool headers_cut : 1 = false;
};

}  // namespace rdmascope
