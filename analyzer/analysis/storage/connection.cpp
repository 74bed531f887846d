#include "analysis/storage/connection.h"

#include "analysis/storage/nfs.h"
#include "analysis/storage/nvme.h"
#include "base/invariant.h"

namespace rdmascope::storage {
namespace {

/// With this many messages of one side and none of the other, the other has nothing to tell.
constexpr std::size_t most_waiting = 512;

/// A command counts from its first packet. What answers it counts from its last, since a resend
/// may have let later messages pass first; but a READ's last packet is the initiator's.
FrameNumber turn_of(Side side, const Sighting& sighting) {
  const bool by_first = side == initiator_side || sighting.verb == Verb::read;
  return by_first ? sighting.span.first.frame : sighting.span.last.frame;
}

}  // namespace

void StorageConnection::SightingQueue::pop_front() {
  if (++head_ < items_.size() && head_ < 8 * size()) return;
  items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(head_));
  head_ = 0;
}

Pdu StorageConnection::parse(Side side, const MessageEvent& message) const {
  const Bytes bytes = message.leading_bytes;
  if (pair_.protocol == Protocol::nfs) {
    return message.verb == Verb::send ? nfs::read_send(bytes, side == initiator_side)
                                      : nfs::read_chunk(bytes);
  }
  if (message.verb != Verb::send) return {.kind = Pdu::Kind::other};
  return side == initiator_side ? nvme::read_command(bytes, message.length)
                                : nvme::read_completion(bytes, message.length);
}

void StorageConnection::on_message(Side side, const MessageEvent& message) {
  if (message.verb != Verb::send && message.verb != Verb::write && message.verb != Verb::read)
    return;
  Half& half = halves_[side];
  const Moment last = message.last.frame >= message.first.frame ? message.last : message.first;
  // The two ends of a SEND or WRITE with a gap may be those of two, with others between them.
  const bool hides_messages = message.has_gap && message.verb != Verb::read;
  half.waiting.push_back({.span = {message.first, last},
                          .stream = message.stream.id,
                          .verb = message.verb,
                          .after_gap = message.follows_gap || hides_messages,
                          .cut = message.cut,
                          .buffer = {message.virtual_address, message.rkey, message.length},
                          .crossing = half.timer.time(message),
                          .pdu = parse(side, message)});
  if (side == target_side) queue_.set_round_trip_to_initiator(half.timer.usual_round_trip());
  pass_on(/*all=*/false);
}

void StorageConnection::on_resend(Side side, const ResendEvent& resend) {
  halves_[side].waiting.push_back({.span = {resend.at, resend.at},
                                   .buffer = {resend.virtual_address, resend.rkey},
                                   .original = resend.original});
  pass_on(/*all=*/false);
}

void StorageConnection::flush() { pass_on(/*all=*/true); }

void StorageConnection::pass_on(bool all) {
  SightingQueue& commands = halves_[initiator_side].waiting;
  SightingQueue& answers = halves_[target_side].waiting;
  while (!commands.empty() || !answers.empty()) {
    Side side = commands.empty() ? target_side : initiator_side;
    if (!commands.empty() && !answers.empty()) {
      if (turn_of(target_side, answers.front()) < turn_of(initiator_side, commands.front()))
        side = target_side;
    } else if (!all && halves_[side].waiting.size() < most_waiting) {
      return;
    }
    queue_.set_next_in_doubt(commands.empty() || commands.front().after_gap);
    queue_.take(side, halves_[side].waiting.front());
    halves_[side].waiting.pop_front();
    if constexpr (checks_invariants) queue_.check_invariants();
  }
}

}  // namespace rdmascope::storage
