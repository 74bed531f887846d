#include "analysis/storage/command_clock.h"

#include <algorithm>
#include <utility>

namespace rdmascope::storage {
namespace {

/// Targets post a read's completion together with its data. One that comes this much later was
/// lost before the tap and resent by a timer, of which the tap sees no other sign.
constexpr Nanos shortest_hidden_timeout = 50 * millisecond;

Nanos later_by(Nanos time, Nanos duration) {
  add_time(time, duration);
  return time;
}

}  // namespace

Nanos SendQueueModel::posted(const Crossing& message, Step step, Nanos held_from) {
  std::array<Nanos, 2>& holds = holds_[static_cast<int>(step)];
  if (!message.queued) {
    const Nanos hold = std::max<Nanos>(message.sent - held_from, 0);
    holds = {hold, holds[0] == 0 ? hold : holds[0]};
    return last_posted_ = message.sent;
  }
  // A send queue keeps its order, so this message was posted no sooner than the one before it.
  const Nanos ready = later_by(held_from, std::min(holds[0], holds[1]));
  return last_posted_ = std::min(std::max(last_posted_, ready), message.sent);
}

CommandClock::CommandClock(const Crossing& command)
    : now_{command.sent},
      due_{later_by(command.passed, command.round_trip)},
      resent_{command.resent},
      due_after_resend_{command.acknowledged != 0 ? command.acknowledged
                                                  : later_by(command.resent, command.round_trip)},
      to_target_{command.usual_round_trip},
      refused_{command.refused} {
  charge_passing(command);
}

Nanos CommandClock::advance_to(Nanos time) {
  return time > now_ ? time - std::exchange(now_, time) : 0;
}

void CommandClock::charge_passing(const Crossing& message) {
  const Nanos took = advance_to(message.passed);
  split_.network += took;
  if (message.repaired) split_.loss += took;
}

/// `reaction` is the first sign that the target has what was on its way.
void CommandClock::charge_arrival(Nanos reaction) {
  split_.network += advance_to(std::min(due_, reaction));
  // A target that reacted before the resend had the original, and only its ACK was lost.
  if (const Nanos resent = std::exchange(resent_, 0); resent == 0 || reaction <= resent) return;
  const Nanos wait = advance_to(std::min(due_after_resend_, reaction));
  (refused_ ? split_.target : split_.network) += wait;
  (refused_ ? split_.rnr : split_.loss) += wait;
}

void CommandClock::wait_for(const Crossing& message, SendQueueModel::Step step,
                            SendQueueModel& queue) {
  charge_arrival(message.sent);
  // What follows on a command's own data says nothing of how long the target needs for a command.
  const bool follows_data = has_data_ && (step != SendQueueModel::Step::completion || due_ == 0);
  if (!follows_data || !message.queued)
    split_.target += advance_to(follows_data ? message.sent : queue.posted(message, step, now_));
  split_.network += advance_to(message.sent);
}

void CommandClock::on_write(const Crossing& write, SendQueueModel& queue) {
  wait_for(write, SendQueueModel::Step::write, queue);
  charge_passing(write);
  has_data_ = true;
  due_ = 0;
}

void CommandClock::on_read(const Crossing& read, SendQueueModel& queue) {
  wait_for(read, SendQueueModel::Step::read, queue);
  split_.initiator +=
      advance_to(std::min(later_by(now_, read.answer_delay), std::max(now_, read.passed)));
  assumed_round_trip_ = read.round_trip;
  charge_passing(read);
  has_data_ = true;
  due_ = later_by(now_, to_target_);
}

void CommandClock::on_repeat(Nanos time, Nanos to_initiator) {
  charge_arrival(time);
  const Nanos wait = advance_to(time);
  split_.network += wait;
  split_.loss += wait;
  due_ = later_by(later_by(now_, to_initiator), to_target_);
}

TimeSplit CommandClock::finish(const Crossing& completion, bool has_all_data,
                               SendQueueModel& queue) {
  const Nanos silence = completion.sent - now_;
  if (has_all_data && silence >= shortest_hidden_timeout) {
    split_.network += advance_to(completion.sent);
    // A sender whose window is full waits for a round trip, which is no loss.
    if (silence / 2 > later_by(completion.usual_round_trip, to_target_)) split_.loss += silence;
  }
  wait_for(completion, SendQueueModel::Step::completion, queue);
  charge_passing(completion);

  // If the way to the initiator was slow just then, or may have been, the initiator is excused.
  const Nanos excused =
      !completion.round_trip_known
          ? split_.initiator
          : std::clamp<Nanos>(completion.round_trip - assumed_round_trip_, 0, split_.initiator);
  split_.initiator -= excused;
  split_.network += excused;

  add_time(split_.network, completion.round_trip);
  if (completion.resent != 0) {
    const Nanos wait = completion.acknowledged - completion.passed - completion.round_trip;
    add_time(completion.refused ? split_.initiator : split_.network, wait);
    add_time(completion.refused ? split_.rnr : split_.loss, wait);
  }
  return split_;
}

}  // namespace rdmascope::storage
