// Reliable connections over a path that can lose packets, with a tap in the middle of it. It shares
// no code with the analyzer, and its own log is the truth.
#pragma once

#include <cstdint>

#include "support/trace.h"

namespace rdmascope::test {

struct ConnectionScenario {
  std::uint32_t seed = 1;
  Wire wire = Wire::roce_v2;
  std::uint16_t requester = 1;
  std::uint16_t responder = 2;
  int connections = 2;
  int messages = 20;
  /// PSNs that a requester may have outstanding.
  int window = 24;
  bool reads = true;
  /// As NCCL does: every QP starts at one PSN and uses one source port.
  bool identical_starts = false;
  bool ip_ids = true;
  /// Added to every PSN.
  std::uint32_t psn_shift = 0;
  Nanos one_way_delay = 2 * microsecond;
  /// Of requests, on either side of the tap; and of responses, past it.
  double loss_before_tap = 0;
  double loss_after_tap = 0;
  double response_loss = 0;
  /// Requests after the first message are sprayed over paths whose delays to the tap differ by up
  /// to this much. The responder puts them in order again, so nothing is resent.
  Nanos skew = 0;
};

struct ConnectionLog {
  Trace trace;
  /// Packets that passed the tap and had been sent before.
  std::uint64_t resends = 0;
  std::uint64_t sequence_naks = 0;
  std::uint64_t losses = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t messages = 0;
  std::uint64_t payload_bytes = 0;
  /// The part of those that READs fetched.
  std::uint64_t read_bytes = 0;
  std::uint32_t largest_message = 0;
};

ConnectionLog simulate_connections(const ConnectionScenario& scenario);

}  // namespace rdmascope::test
