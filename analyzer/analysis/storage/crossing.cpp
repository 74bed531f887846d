#include "analysis/storage/crossing.h"

#include <algorithm>
#include <utility>

namespace rdmascope::storage {
namespace {

/// The longest pause after a transfer that still counts as none. `took` runs from its first packet
/// to its last, so it is the shorter by one packet, which weighs more in a short transfer.
Nanos slack_after(Nanos took, std::uint32_t length) {
  constexpr std::uint32_t packet = 4096;
  took = std::clamp<Nanos>(took, 0, 60 * second);
  return length <= 2 * packet ? took * 3 / 2
                              : std::max(took / 4, took * 3 / 2 * packet / (length - packet));
}

}  // namespace

Nanos CrossingTimer::usual_round_trip() const {
  const auto [a, b, c] = round_trips_;
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

Crossing CrossingTimer::time(const MessageEvent& message) {
  const MessageTransit& transit = message.transit;
  Crossing crossing{.sent = message.first.time,
                    .passed = std::max(message.first.time, message.last.time),
                    .acknowledged = message.completed.frame != 0 ? message.completed.time : 0,
                    .repaired = transit.missed_at != 0,
                    .misplaced = transit.acknowledged_early};
  if (transit.missed_at != 0) crossing.sent = std::min(crossing.sent, transit.missed_at);
  crossing.queued = crossing.sent <= busy_until_ ||
                    (crossing.sent >= replay_from_ && crossing.sent <= replay_until_);
  if (message.verb == Verb::read) {
    time_read(message, crossing);
    return crossing;
  }
  if (message.verb == Verb::write && !crossing.repaired) {
    busy_until_ = crossing.passed + slack_after(crossing.passed - crossing.sent, message.length);
  } else if (crossing.sent <= busy_until_) {
    busy_until_ = std::max(busy_until_, crossing.passed);
  }
  crossing.repaired = crossing.repaired || passed_through_ > crossing.passed;
  // One wrong timestamp must not hold back all that follows it.
  constexpr Nanos longest_repair = 60 * second;
  if (passed_through_ - crossing.passed < longest_repair)
    crossing.passed = std::max(crossing.passed, passed_through_);
  passed_through_ = crossing.passed;

  if (transit.refused) refused_until_ = crossing.acknowledged;
  crossing.refused = transit.refused || (transit.resent_at != 0 && crossing.sent < refused_until_);
  if (transit.resent_at != 0) {
    crossing.resent = replay_from_ = transit.resent_at;
    replay_until_ = crossing.acknowledged;
    crossing.repaired = crossing.repaired || transit.resent_at <= crossing.passed;
  }
  time_round_trip(message, crossing);
  return crossing;
}

void CrossingTimer::time_round_trip(const MessageEvent& message, Crossing& crossing) {
  const Nanos to_ack = crossing.acknowledged - crossing.passed;
  const bool timed = crossing.acknowledged != 0 && to_ack >= 0 && !crossing.misplaced;
  // An ACK for a later message, or for one of several sendings, times no round trip.
  // Nor does one that had to wait for the responses to earlier READs.
  const bool behind_read =
      last_read_ended_ > crossing.passed && crossing.acknowledged - last_read_ended_ < to_ack / 16;
  const bool own = timed && message.has_own_response && crossing.resent == 0 && !behind_read;
  const Nanos sample = own ? to_ack : message.round_trip;
  if (own || sample != 0) {
    const bool is_first = !std::exchange(has_round_trip_, true);
    round_trips_ = {sample, is_first ? sample : round_trips_[0],
                    is_first ? sample : round_trips_[1]};
  }
  crossing.round_trip_known = has_round_trip_;
  crossing.usual_round_trip = usual_round_trip();
  crossing.round_trip = own ? to_ack : crossing.usual_round_trip;
  if (timed) crossing.round_trip = std::min(crossing.round_trip, to_ack);
}

void CrossingTimer::time_read(const MessageEvent& message, Crossing& crossing) {
  crossing.usual_round_trip = crossing.round_trip = usual_round_trip();
  crossing.repaired = crossing.repaired || message.transit.resent_at != 0;
  crossing.end_missed = message.has_gap && message.last.frame != message.completed.frame;
  const Nanos answered = message.transit.answered_at;
  const Nanos earlier_ended = std::exchange(last_read_ended_, crossing.passed);
  if (answered == 0 || crossing.repaired) return;
  // Responses leave in order, so a READ first waits for those before it.
  const Nanos wait = answered - std::max(crossing.sent, earlier_ended);
  crossing.answer_delay = std::max<Nanos>(wait - crossing.round_trip, 0);
  const Nanos slack = slack_after(crossing.passed - answered, message.length);
  if (slack != 0 && answered - earlier_ended <= slack) busy_until_ = crossing.passed + slack;
}

}  // namespace rdmascope::storage
