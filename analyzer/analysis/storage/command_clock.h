// Divides one command's latency among the network, the target and the initiator.
//
//   initiator ── command ──▶ tap ─────────▶ target     The target holds a command from its arrival
//             ◀─── data ──── tap ◀────────             until it sends something for it, and again
//             ◀─ completion  tap ◀────────             once the data that it asked for is there.
//
// Whatever the target sends reaches the tap one round trip, between the tap and the target, after
// it could have at the earliest; so that much of each wait is the network's. The way between the
// tap and the initiator, which the command and the completion each travel once, is added to the
// time that the tap sees.
#pragma once

#include <array>
#include <cstdint>

#include "analysis/storage/command.h"
#include "analysis/storage/crossing.h"

namespace rdmascope::storage {

/// Estimates how long messages waited in the target's send queue behind other commands' data. The
/// tap cannot see that wait, which would pass for the target's though the link causes it.
class SendQueueModel {
 public:
  /// What a message is to its command.
  enum class Step : std::uint8_t { write, read, completion };

  /// When the target posted `message`, given that it had held the command since `held_from`.
  Nanos posted(const Crossing& message, Step step, Nanos held_from);

 private:
  Nanos last_posted_ = 0;
  /// By Step, the two latest times for which the target held a command while its queue was empty.
  std::array<std::array<Nanos, 2>, 3> holds_{};
};

class CommandClock {
 public:
  explicit CommandClock(const Crossing& command);

  void on_write(const Crossing& write, SendQueueModel& queue);
  void on_read(const Crossing& read, SendQueueModel& queue);
  /// What was on its way to the target was lost, and is sent again or asked for again at `time`.
  /// `to_initiator` is the round trip that asking takes.
  void on_repeat(Nanos time, Nanos to_initiator);
  /// `has_all_data` says that the target has written all that the command reads.
  TimeSplit finish(const Crossing& completion, bool has_all_data, SendQueueModel& queue);

 private:
  /// Moves on to `time` if that is later, and returns by how much.
  Nanos advance_to(Nanos time);
  void charge_passing(const Crossing& message);
  /// Accounts for all up to the start of the target's next message.
  void wait_for(const Crossing& message, SendQueueModel::Step step, SendQueueModel& queue);
  void charge_arrival(Nanos reaction);

  TimeSplit split_;
  /// The time up to which all is accounted for.
  Nanos now_ = 0;
  /// The earliest that a reaction to what is on its way to the target can be seen, without loss.
  Nanos due_ = 0;
  /// If the command was resent: when, and when a reaction to the sending that arrived is due.
  Nanos resent_ = 0;
  Nanos due_after_resend_ = 0;
  /// The round trip to the initiator from which the delays of READ responses were counted.
  Nanos assumed_round_trip_ = 0;
  /// The usual round trip between the tap and the target.
  Nanos to_target_ = 0;
  bool refused_ = false;
  bool has_data_ = false;
};

}  // namespace rdmascope::storage
