// RcStream: its messages, from their first packet until they leave as events.
#include "track/rc/rc_stream.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {

void RcStream::assemble(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  counts_.payload_bytes += packet.payload_length;
  if (info.last) {
    ++counts_.messages_by_verb[static_cast<int>(info.verb)];
    missed_.on_last_packet(packet.payload_length);
  }
  if (info.verb == Verb::read && !answered_) read_bytes_asked_ += packet.dma_length;
  if (!messages_.has_room(answered_ || messages_.size() < blind_history)) [[unlikely]]
    release_oldest_message();
  const PendingMessage* message = messages_.add(sequence, span_of(packet, info), packet, info);
  if (message != nullptr && message->whole() && !message->has_gap)
    counts_.largest_message = std::max(counts_.largest_message, message->length);
  if (info.verb == Verb::read) has_reads_ = true;
  if (sequence < requests_.acked() && message != nullptr && message->details) [[unlikely]]
    message->details->transit.acknowledged_early = true;
}

void RcStream::note_old_message(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                                bool is_resend, Moment missed) {
  if (MessageTransit* transit = messages_.transit_of(sequence)) {
    if (is_resend && transit->resent_at == 0) transit->resent_at = packet.time;
    if (missed.frame != 0 && transit->missed_at == 0) transit->missed_at = missed.time;
  }
  if (!is_resend || info.verb != Verb::read) return;
  shard_.output.deliver(ResendEvent{id(), packet.moment(), packet.rkey, packet.virtual_address},
                        messages_.audience());
}

void RcStream::release_oldest_message(Moment completed) {
  PendingMessage&& message = messages_.take_oldest();
  // Pieces on either side of a gap may be two messages, so their sum proves no size.
  if (message.has_last && (message.length_declared || !message.has_gap))
    counts_.largest_message = std::max(counts_.largest_message, message.length);
  if (completed.frame != 0 && !message.has_last) missed_.on_unfinished_message();
  if (completed.frame != 0 && message.has_first) {
    witness_.on_completed(message);
    largest_answered_ = std::max(largest_answered_, std::min(message.length, mtu_));
    const Nanos latency = completed.time - message.start.time;
    if (message.has_last && latency >= 0) {
      completions_.add(latency);
      if (notes() != nullptr) note_completion(message, latency);
    }
  }
  if (messages_.follows(message.verb)) deliver(message, completed);
  if (message.details) message.details.reset();
}

void RcStream::note_completion(const PendingMessage& message, Nanos latency) {
  if (message.verb == Verb::read) return notes()->set_latency(message.start.frame, latency);
  const SentPacket* last = requests_.find(message.end() - 1);
  if (last == nullptr) return;
  const FrameNumber frame = requests_.moment_of(*last).frame;
  notes()->set_latency(frame, latency);
  if (!recovery_.has_begun() || message.has_gap) return;
  // When its last packet came, others may have been missing still.
  notes()->edit(frame, [&](FrameNote& note) { note.end_message(message.verb, message.length); });
}

void RcStream::deliver(const PendingMessage& message, Moment completed) {
  MessageEvent event{
      .stream = identity_,
      .src_qp = status_.src_qp,
      .verb = message.verb,
      .length = message.length,
      .rkey = message.rkey,
      .virtual_address = message.virtual_address,
      .first = message.start,
      .last = message.start,
      .completed = completed,
      .has_gap = message.has_gap || !message.whole(),
      .follows_gap = message.follows_gap,
      .has_own_response = completed.frame != 0 && requests_.acked() == message.end()};
  if (const PendingMessage::Details* details = message.details.get()) {
    event.immediate = details->immediate;
    event.invalidated_key = details->invalidated_key;
    event.last = details->last;
    event.leading_bytes = details->leading_bytes;
    event.cut = details->cut;
    event.transit = details->transit;
  }
  if (message.verb == Verb::read) {
    event.has_gap = !reads_ || reads_->is_new(message.end() - 1) ||
                    reads_->responses().has_gap_in(message.first, message.end());
  }
  shard_.output.deliver(event, messages_.audience());
}

}  // namespace rdmascope
