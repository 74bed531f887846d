#include "track/rc/read_tracker.h"

#include <algorithm>

#include "base/invariant.h"

namespace rdmascope {

bool ReadTracker::expect_up_to(Sequence end, const MessageAssembler& messages,
                               const Packet& packet) {
  const bool is_response = opcode_info(packet.opcode).role == Role::read_response;
  bool missing = false;
  for (std::uint32_t i = 0; i < messages.size() && messages[i].first < end; ++i) {
    const PendingMessage& message = messages[i];
    const Sequence begin = std::max(message.first, responses_.next());
    const Sequence stop = std::min(message.end(), end);
    if (message.verb != Verb::read || begin >= stop) continue;
    responses_.open_gap(begin, stop, packet.moment(),
                        is_response ? std::optional{packet.ip_id} : std::nullopt);
    missing = true;
  }
  return missing;
}

void ReadTracker::add(Sequence sequence, const Packet& packet) {
  // This many are remembered, in case they are asked for again.
  constexpr Sequence recent = 64;
  responses_.advance_to(sequence);
  responses_.append(packet, sequence - (responses_.had_gaps() ? 8 * recent : recent));
}

bool ReadTracker::resumes_read(Sequence sequence, bool is_last) {
  if (!asked_for_tail_ || sequence != due_) return false;
  asked_for_tail_ = !is_last;
  ++due_;
  return true;
}

OldPacket ReadTracker::revisit(Sequence sequence, const Packet& packet, bool hosts_doubled,
                               FrameLog* notes) {
  const bool asked = was_asked_again(sequence);
  // An ACK that overtook this response in the capture made its gap.
  const PsnGap* gap = responses_.gap_at(sequence);
  if (!asked && gap != nullptr && gap->id_before == gap->id_after && gap->end == responses_.next())
    responses_.acknowledge(sequence + 1);
  if (asked && sequence > due_) responses_.pass_over(due_, sequence);
  return responses_.revisit(sequence, packet,
                            {.wanted = asked && sequence == due_,
                             .asked = asked,
                             .repeatable = asked,
                             .needless = !asked,
                             .hosts_doubled = hosts_doubled},
                            notes);
}

ReadTracker::Loss ReadTracker::loss_behind(Sequence repeated_read, bool after_silence, bool resumed,
                                           Moment last_activity) {
  if (PsnGap* gap = responses_.gap_at(repeated_read)) {
    gap->lost = true;
    return {.since = gap->seen, .cause = LossCause::response_lost_before_tap};
  }
  if (const SentPacket* response = responses_.find(repeated_read)) {
    Loss loss{responses_.moment_of(*response), response->size};
    if (response->skipped && !after_silence)
      return {.since = loss.since, .cause = LossCause::response_lost_before_tap};
    // Resuming in the middle of a READ shows that the rest did not arrive.
    if (!after_silence || !opcode_info(response->opcode).first)
      loss.cause = response->damaged ? LossCause::corrupted : LossCause::response_lost_after_tap;
    return loss;
  }
  if (repeated_read >= 0 && repeated_read < responses_.next()) {
    // It has passed out of memory, and may have been one of those that never passed the tap.
    return {.cause = responses_.had_gaps() ? LossCause::lost_somewhere
                                           : LossCause::response_lost_after_tap};
  }
  if (repeated_read > 0 && repeated_read == responses_.next() && resumed)
    return {.since = last_activity, .cause = LossCause::response_lost_before_tap};
  return {};
}

void ReadTracker::on_repeated_read(Sequence begin, Sequence end, FrameNumber frame) {
  if (due_ == none) {
    // Responses to an earlier repeat may still be on their way.
    asked_begin_ = begin < asked_end_ ? std::min(asked_begin_, begin) : begin;
    due_ = begin;
    const SentPacket* last = responses_.next() == begin ? responses_.find(begin - 1) : nullptr;
    asked_for_tail_ = last != nullptr && !opcode_info(last->opcode).last;
  }
  asked_end_ = std::max(asked_end_, end);
  asked_in_ = frame;
}

void ReadTracker::assume_repeated_read(Sequence begin) {
  asked_begin_ = begin;
  asked_end_ = responses_.next();
  asked_in_ = 0;
}

void ReadTracker::check_invariants() const {
  responses_.check_invariants();
  invariant(asked_begin_ == none || asked_begin_ < asked_end_,
            "a repeated READ asks for something");
  invariant(due_ == none || asked_begin_ != none, "a response is due only once it is asked for");
}

}  // namespace rdmascope
