// How each message crossed the network. All times are those of the tap, which sees only its own
// place on the path: the rest of a message's way shows as the time until its ACK comes back.
#pragma once

#include <array>
#include <cstdint>

#include "model/message.h"

namespace rdmascope::storage {

struct Crossing {
  /// When its first packet passed the tap, or would have if it had not been lost.
  Nanos sent = 0;
  /// When all of it had passed, and all that its receiver must take before it. For a READ, the end
  /// of the response.
  Nanos passed = 0;
  /// From the tap to its receiver and back, without any resend: its own, and the recent usual.
  Nanos round_trip = 0;
  Nanos usual_round_trip = 0;
  /// The first resend after it had passed; 0 for none.
  Nanos resent = 0;
  /// 0 if no response was seen.
  Nanos acknowledged = 0;
  /// How much later than a round trip the response to a READ began.
  Nanos answer_delay = 0;
  bool round_trip_known = false;
  /// Loss before the tap came between `sent` and `passed`.
  bool repaired = false;
  /// An RNR NAK held it, or a message ahead of it.
  bool refused = false;
  /// It followed at once on data or on a replay, and so may have waited in its sender's queue.
  bool queued = false;
  /// The capture has it out of order.
  bool misplaced = false;
  /// The capture lacks the end of the response to a READ.
  bool end_missed = false;
};

/// Times the messages of one stream, which it must get in their order.
class CrossingTimer {
 public:
  Crossing time(const MessageEvent& message);
  /// From the tap to the stream's receiver and back; 0 until a message has shown it.
  Nanos usual_round_trip() const;

 private:
  void time_read(const MessageEvent& message, Crossing& crossing);
  void time_round_trip(const MessageEvent& message, Crossing& crossing);

  /// The latest first.
  std::array<Nanos, 3> round_trips_{};
  bool has_round_trip_ = false;
  Nanos passed_through_ = 0;
  Nanos refused_until_ = 0;
  /// A message that starts by this time continues a run of data.
  Nanos busy_until_ = 0;
  /// From the latest first resend to the end of its recovery.
  Nanos replay_from_ = 0;
  Nanos replay_until_ = 0;
  Nanos last_read_ended_ = 0;
};

}  // namespace rdmascope::storage
