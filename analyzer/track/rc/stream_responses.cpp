// StreamTracker: the responder's side.
#include "track/rc/stream_tracker.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// Nothing acknowledges a READ response, so this many are remembered in case they are asked for
/// again.
constexpr Sequence recent_responses = 64;

}  // namespace

PsnWindow& StreamTracker::responses() {
  if (!responses_) {
    responses_ = std::make_unique<PsnWindow>();
    responses_->next = -2 * far_jump;
  }
  return *responses_;
}

void StreamTracker::on_response(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  const Sequence sequence = sequence_of(packet.psn);
  seen.stream = id_;
  seen.sequence = sequence;
  if (sequence >= 0) seen.marks |= mark::sequenced;
  if (packet.ttl != response_ttl_) [[unlikely]]
    note_path(packet, response_ttl_);
  if (info.role == Role::read_response) {
    on_read_response(sequence, packet, info, seen);
    if (seen.has(mark::duplicate)) return;
  } else if (packet.headers_cut) [[unlikely]] {
    // Without its syndrome it may be a NAK, which acknowledges only what came before.
    acknowledge(sequence, packet, seen);
  } else if (Syndrome{packet.syndrome}.is_ack()) {
    on_ack(sequence, packet, seen);
  } else {
    ++stream_.naks;
    on_nak(sequence, packet, seen);
  }
  if (info.has(aeth_header)) msn_ = packet.msn();
  last_ = packet.moment();
  ++response_packets_;
}

void StreamTracker::catch_up(const Packet& response) {
  const Sequence sequence = sequence_of(response.psn);
  const Moment latest = last_;
  Observation unused;
  last_ = response.moment();
  const bool is_ack = Syndrome{response.syndrome}.is_ack();
  // The READ responses that came before this one are not missing.
  if (reads_waiting_ != 0) responses().next = std::max(responses().next, sequence);
  if (opcode_info(response.opcode).role == Role::read_response && sequence >= responses().next) {
    fit_read(sequence, response, opcode_info(response.opcode));
    responses().next = sequence;
    responses().append(response, sequence, books_.budget);
  }
  if (is_ack) {
    acknowledge(sequence + 1, response, unused);
  } else {
    on_nak(sequence, response, unused);
  }
  most_outstanding_ = 0;
  if (latest.frame > last_.frame) last_ = latest;
  if (log() != nullptr) log()->set(response.frame, &FrameNote::stream, id_);
}

void StreamTracker::time_ack(const Sent& request, const Packet& packet, Observation& seen) {
  if (log() != nullptr) log()->link_ack(packet.frame, request.frame);
  // Which sending of a resent packet an ACK answers is unknown.
  if (request.resent || packet.time < request.time) return;
  seen.ack_rtt = packet.time - request.time;
  if (seen.ack_rtt > ack_latency_.most())
    link_.longest_rtt = std::max(link_.longest_rtt, seen.ack_rtt);
  ack_latency_.add(seen.ack_rtt);
  rtt_ = std::max<Nanos>(rtt_ == 0 ? seen.ack_rtt : rtt_ + (seen.ack_rtt - rtt_) / 8, 1);
}

void StreamTracker::on_ack(Sequence sequence, const Packet& packet, Observation& seen) {
  const Sent* request = requests_.find(sequence);
  const bool progress = sequence >= acked_;
  if (progress && request != nullptr) {
    time_ack(*request, packet, seen);
    largest_answered_ = std::max<std::uint32_t>(largest_answered_, request->size);
  }
  const bool solicited =
      request == nullptr || request->ack_request || opcode_info(request->opcode).last;
  if (!progress && sequence >= 0) [[unlikely]]
    seen.marks |= mark::duplicate_ack;
  const bool repeats = sequence == acked_ - 1 && sequence >= 0 && packet.syndrome == last_syndrome_;
  if ((repeats || (!solicited && request->copied)) && !recovery_) [[unlikely]] {
    link_.troubled().facts.duplicate_acks.add(packet.moment());
  }
  last_syndrome_ = packet.syndrome;
  ack_repeated_ = repeats;
  if (recovering_) [[unlikely]] {
    last_ = packet.moment();
    recovery_->on_acknowledgement(sequence + 1, solicited, position());
    recovering_ = recovery_->active();
  }
  acknowledge(sequence + 1, packet, seen);
}

void StreamTracker::acknowledge(Sequence end, const Packet& packet, Observation& seen) {
  if (end <= acked_) return;
  if (reads_waiting_ != 0) expect_read_responses(end, packet, seen);
  if (log() != nullptr) log_acknowledged(end, packet.frame);
  if (requests_.acknowledge(end) || end > requests_.next) [[unlikely]]
    seen.marks |= mark::acked_unseen;
  if (end >= requests_.next) {
    acked_bytes_ = requests_.bytes();
  } else if (const Sent* last = requests_.find(end - 1); last != nullptr && !last->resent) {
    acked_bytes_ = last->bytes_through;
  }
  if (response_packets_ == 0) most_in_flight_ = requests_.bytes() * (requests_.next < 256 ? 1 : 0);
  acked_ = end;
  last_progress_time_ = packet.time;

  while (!messages_.empty() && messages_.front().end() <= end &&
         (messages_.size() > 1 || (messages_.front().whole && !span_guessed_))) {
    complete(messages_.front(), packet);
    messages_.pop();
  }
  link_.largest_answered = std::max(link_.largest_answered, largest_answered_);
  if (sent_damaged_ && damaged_waiting_ != 0 && last_damaged_ < end) [[unlikely]] {
    link_.troubled().facts.damaged_but_acknowledged += std::exchange(damaged_waiting_, 0);
  }
}

void StreamTracker::complete(const Message& message, const Packet& response) {
  reads_waiting_ -= message.verb == Verb::read ? 1 : 0;
  largest_answered_ = std::max(largest_answered_, std::min(message.length, mtu_));
  const Nanos latency = response.time - message.start;
  if (!message.whole || latency < 0) return;
  ++completions_;
  add_time(completion_time_, latency);
  longest_completion_ = std::max(longest_completion_, latency);
  if (log() == nullptr) return;
  const Sent* last = requests_.find(message.end() - 1);
  if (message.verb == Verb::read) {
    log()->set_latency(message.frame, latency);
  } else if (last != nullptr) {
    log()->set_latency(last->frame, latency);
  }
}

void StreamTracker::log_acknowledged(Sequence end, FrameNumber frame) {
  const Sequence stop = std::min(end, requests_.next);
  for (Sequence each = std::max(acked_, stop - requests_.capacity()); each < stop; ++each) {
    if (const Sent* sent = requests_.find(each)) log()->link_ack(sent->frame, frame);
  }
}

void StreamTracker::on_nak(Sequence sequence, const Packet& packet, Observation& seen) {
  const Syndrome syndrome{packet.syndrome};
  if (syndrome.is_reserved()) return;
  last_ = packet.moment();
  if (recovering_ && sequence > acked_) {
    recovery_->on_acknowledgement(sequence, true, position());
    recovering_ = recovery_->active();
  }
  const bool stale = sequence < acked_ && acked_ > 0;
  acknowledge(sequence, packet, seen);
  if (syndrome.is_sequence_nak() && sequence >= requests_.next) {
    requests_.skip(requests_.next, sequence + 1, packet, false);
    requests_.acknowledge(acked_);
    cursor_ = requests_.next;
  }
  const Stuck stuck = stuck_on(sequence);
  if (log() != nullptr && stuck.since.frame != 0 && stuck.since.frame != packet.frame) {
    log()->set(packet.frame, &FrameNote::related, stuck.since.frame);
    log()->edit(stuck.since.frame, [&](FrameNote& note) {
      if (note.related == 0) note.related = packet.frame;
    });
  }
  if (syndrome.is_fatal()) on_fatal_nak(sequence, packet);
  if (syndrome.is_fatal() || stale) return;

  if (syndrome.is_rnr()) {
    recovery().on_rnr_nak(stuck, syndrome.rnr_wait(), position());
  } else {
    if (PsnGap* hole = requests_.hole_at(sequence)) hole->lost = true;
    recovery().on_sequence_nak(stuck, position());
  }
  recovering_ = true;
}

void StreamTracker::on_fatal_nak(Sequence sequence, const Packet& packet) {
  if (std::exchange(ended_, true) && !books_.facts.fatal_naks.empty() &&
      books_.facts.fatal_naks.back().stream == id_) {
    return;
  }
  if (books_.facts.fatal_naks.size() >= fatal_nak_limit.value) {
    books_.ledger.reached(fatal_nak_limit, packet.moment());
    return;
  }
  FatalNak nak{.stream = id_,
               .moment = packet.moment(),
               .requester = packet.dst,
               .responder = packet.src,
               .code = Syndrome{packet.syndrome}.code(),
               .psn = packet.psn.value(),
               .largest_answered = largest_answered_,
               .reads_outstanding = reads_waiting_};
  if (const Message* message = messages_.covering(sequence)) {
    const std::uint32_t length =
        message->whole || message->length != 0 ? message->length : message_bytes_;
    nak.request = Request{{message->frame, message->start},
                          message->verb,
                          length,
                          message->rkey,
                          message->virtual_address,
                          message->whole || message->length != 0};
  }
  if (const Sent* sent = requests_.find(sequence)) {
    nak.packet_size = sent->size;
    nak.full_sized = opcode_info(sent->opcode).first && !opcode_info(sent->opcode).last;
  }
  books_.facts.fatal_naks.push_back(nak);
}

void StreamTracker::expect_read_responses(Sequence end, const Packet& packet, Observation& seen) {
  PsnWindow& lane = responses();
  const bool is_response = opcode_info(packet.opcode).role == Role::read_response;
  for (std::uint32_t i = 0; i < messages_.size() && messages_[i].first < end; ++i) {
    const Message& message = messages_[i];
    const Sequence begin = std::max(message.first, lane.next);
    const Sequence stop = std::min(message.end(), end);
    if (message.verb != Verb::read || begin >= stop) continue;
    lane.skip(begin, stop, packet, is_response);
    seen.marks |= is_response ? mark::gap : mark::acked_unseen;
  }
}

/// Corrects what the requests said of the READ that a response belongs to.
void StreamTracker::fit_read(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  if (!info.last && packet.payload_length != 0) mtu_ = packet.payload_length;
  if (span_guessed_ && !messages_.empty() && sequence >= messages_.back().first) {
    Message& read = messages_.back();
    const auto so_far = static_cast<std::uint32_t>(sequence + 1 - read.first);
    const bool length_known = read.length != 0;
    read.span = length_known && !info.last ? read_span(read.length) : std::min(so_far, 1U << 23);
    span_guessed_ = !length_known && !info.last;
    cursor_ = requested_ = requests_.next = std::max(requests_.next, read.end());
  }
  // A response to a request that was not captured accounts for its PSN; the first shares it with
  // the request.
  if (sequence >= requests_.next) {
    requests_.skip(requests_.next, sequence + 1, packet, false);
    cursor_ = requests_.next;
  }
  if (!info.first) requests_.excuse(sequence);
}

void StreamTracker::on_read_response(Sequence sequence, const Packet& packet,
                                     const OpcodeInfo& info, Observation& seen) {
  PsnWindow& lane = responses();
  if (sequence < lane.next) [[unlikely]] {
    on_old_read_response(sequence, packet, seen);
    return;
  }
  last_ = packet.moment();
  ++data_packets_;
  ++link_.data_packets;
  fit_read(sequence, packet, info);
  const Message* read = !messages_.empty() && messages_.front().end() > sequence &&
                                messages_.front().first <= sequence
                            ? &messages_.front()
                            : messages_.covering(sequence);
  if (sequence > lane.next) expect_read_responses(sequence, packet, seen);
  lane.next = sequence;
  lane.append(packet, sequence - recent_responses, books_.budget);
  payload_bytes_ += packet.payload_length;
  largest_answered_ = std::max(largest_answered_, packet.payload_length);

  if (read != nullptr) {
    if (log() != nullptr) log()->set(packet.frame, &FrameNote::related, read->frame);
    if (const Sent* request = info.first ? requests_.find(sequence) : nullptr)
      time_ack(*request, packet, seen);
    // The requester has had the holes seen before it sent this READ for a round trip, and kept
    // quiet.
    if (info.last && !recovering_) lane.acknowledge_seen_before(read->frame);
  }
  if (recovering_) [[unlikely]] {
    if (rereads_tail_ && sequence == reread_next_) {
      rereads_tail_ = !info.last;
      count_old(packet, {.first_sighting = true}, seen);
      recovery_->on_resends(1, false, position());
      ++reread_next_;
      recovery_->on_read_response(sequence, position());
    }
    recovery_->on_acknowledgement(sequence + 1, true, position());
    recovering_ = recovery_->active();
  }
  acknowledge(sequence + 1, packet, seen);
}

void StreamTracker::on_old_read_response(Sequence sequence, const Packet& packet,
                                         Observation& seen) {
  const bool asked = sequence >= reread_from_ && sequence < reread_end_;
  const Expectation expectation{.wanted = asked && sequence == reread_next_,
                                .asked = asked,
                                .repeatable = asked,
                                .needless = !asked};
  // An ACK that overtook this response in the capture made its hole.
  const PsnGap* hole = responses_->hole_at(sequence);
  const bool only_ack_passed =
      hole != nullptr && hole->id_before == hole->id_after && hole->end == responses_->next;
  if (only_ack_passed && !expectation.asked) responses_->acknowledge(sequence + 1);
  const OldPacket old = responses_->revisit(sequence, packet, expectation, books_.ledger);
  count_old(packet, old, seen);
  if (old.kind == OldPacket::copy) return;
  last_ = packet.moment();
  ++data_packets_;
  ++link_.data_packets;
  if (old.first_sighting) payload_bytes_ += packet.payload_length;
  if (old.kind == OldPacket::late) recovery().on_late_original(sequence, position());
  if (old.kind != OldPacket::resend) return;

  if (!asked) {
    // The repeated READ is not in the capture.
    const Stuck stuck{sequence - old.also_resent, packet.psn, old.before};
    recovery().on_rewind({.stuck = stuck, .read_loss = LossCause::lost_somewhere}, position());
    reread_from_ = stuck.sequence;
    reread_end_ = responses_->next;
    reread_frame_ = 0;
  }
  if (log() != nullptr) log()->set(packet.frame, &FrameNote::related, reread_frame_);
  reread_next_ = sequence + 1;
  recovery().on_resends(old.earlier_was_late ? 0 : 1 + old.also_resent, false, position());
  recovery_->on_read_response(sequence - old.also_resent, position());
  recovering_ = recovery_->active();
}

}  // namespace rdmascope
