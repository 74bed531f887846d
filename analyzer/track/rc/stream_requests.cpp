// StreamTracker: the requester's side.
#include <fmt/format.h>

#include "track/rc/stream_tracker.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {
namespace {

/// Without ACKs to go by, a pause this long counts as idle.
constexpr Nanos idle_pause = millisecond;
/// Streams whose ACKs are not in sight remember no more than this.
constexpr Sequence blind_history = 256;
/// Longer than any round trip, emulated ones included.
constexpr Nanos certain_timeout = 30 * millisecond;
constexpr Nanos shortest_timeout = 50 * microsecond;
/// Where the round trip is unknown, or the tap sees only its short half.
constexpr Nanos likely_timeout = 500 * microsecond;

std::uint32_t packets_for(std::uint32_t length, std::uint32_t mtu) {
  return length == 0 ? 1 : std::min<std::uint32_t>((length - 1) / mtu + 1, 1 << 23);
}

}  // namespace

std::uint32_t StreamTracker::read_span(std::uint32_t length) const {
  return packets_for(length, mtu_ != 0 ? mtu_ : largest_mtu);
}

void StreamTracker::on_request(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  const Sequence sequence = sequence_of(packet.psn);
  seen.stream = id_;
  seen.sequence = sequence;
  if (sequence >= 0) seen.marks |= mark::sequenced;
  if (sequence < requests_.next) [[unlikely]] {
    on_old_request(sequence, packet, info, seen);
    return;
  }
  const Nanos pause = packet.time - last_.time;
  if (response_packets_ != 0 ? acked_ >= requests_.next : pause > idle_pause)
    add_time(idle_, pause);
  if (sequence > requests_.next) [[unlikely]]
    on_forward_jump(sequence, packet, seen);
  if (packet.src_port != src_port_ || packet.ttl != ttl_) [[unlikely]]
    note_path(packet, ttl_);
  last_ = packet.moment();
  last_request_time_ = packet.time;
  ++request_packets_;
  ++data_packets_;
  ++link_.data_packets;
  if (recovering_) [[unlikely]]
    on_request_while_recovering(packet, info, seen);
  on_new_request(packet, info, seen);
}

void StreamTracker::on_new_request(const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  const Sequence sequence = requests_.next;
  const Sequence needed = response_packets_ != 0 || sequence < blind_history ? acked_ : sequence;
  requests_.append(packet, needed, books_.budget);
  payload_bytes_ += packet.payload_length;
  span_guessed_ = false;
  if (packet.damaged()) [[unlikely]] {
    ++damaged_waiting_;
    sent_damaged_ = true;
    last_damaged_ = sequence;
  }

  if (info.first) {
    message_bytes_ = 0;
    if (reliable_) begin_message(packet, info);
  } else if (in_message_ && !messages_.empty() && !messages_.back().whole) {
    messages_.back().span = sequence + 1 - messages_.back().first;
  }
  message_bytes_ += packet.payload_length;
  in_message_ = !info.last;
  if (info.last) {
    end_message(packet, info, seen);
  } else if (packet.payload_length != 0) {
    mtu_ = packet.payload_length;
  }
  cursor_ = requested_ = requests_.next;
  most_outstanding_ =
      std::max<std::uint32_t>(most_outstanding_, std::max<Sequence>(sequence + 1 - acked_, 0));

  if (sequence < acked_) acked_bytes_ = requests_.bytes();
  const std::uint32_t in_flight = requests_.bytes() - acked_bytes_;
  if (response_packets_ != 0) most_in_flight_ = std::max(most_in_flight_, in_flight);
  if (log() != nullptr && reliable_ && !seen.has(mark::retransmission) &&
      (response_packets_ != 0 || sequence < blind_history)) {
    log()->set(packet.frame, &FrameNote::original_or_in_flight, in_flight);
  }
}

void StreamTracker::begin_message(const Packet& packet, const OpcodeInfo& info) {
  if (messages_.full()) [[unlikely]] {
    const bool worth_keeping = response_packets_ != 0 || messages_.capacity() < blind_history;
    if (worth_keeping && books_.budget.allows_doubling(messages_.capacity(), sizeof(Message))) {
      messages_.grow();
    } else {
      reads_waiting_ -= messages_.front().verb == Verb::read ? 1 : 0;
      messages_.pop();
    }
  }
  messages_.push() = Message{.first = requests_.next - 1,
                             .start = packet.time,
                             .virtual_address = packet.virtual_address,
                             .rkey = packet.rkey,
                             .length = packet.dma_length,
                             .frame = packet.frame,
                             .span = 1,
                             .verb = info.verb,
                             .whole = false};
  if (info.verb == Verb::read) begin_read(packet);
}

void StreamTracker::begin_read(const Packet& packet) {
  Message& message = messages_.back();
  message.span = read_span(packet.dma_length);
  span_guessed_ = packet.headers_cut || (mtu_ == 0 && packet.dma_length > smallest_mtu);
  requests_.next = message.end();
  ++reads_waiting_;
}

void StreamTracker::end_message(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  std::uint32_t size = std::max(message_bytes_, packet.dma_length);
  if (!messages_.empty() && !messages_.back().whole) {
    Message& message = messages_.back();
    message.whole = true;
    size = message.length = message.length != 0 ? message.length : size;
  }
  message_bytes_ = 0;
  ++messages_by_verb_[static_cast<int>(info.verb)];
  largest_message_ = std::max(largest_message_, size);
  seen.marks |= mark::ends_message;
  if (log() != nullptr) {
    log()->edit(packet.frame,
                [verb = info.verb, size](FrameNote& note) { note.end_message(verb, size); });
  }
}

void StreamTracker::on_forward_jump(Sequence sequence, const Packet& packet, Observation& seen) {
  if (span_guessed_ && !messages_.empty()) {
    // The READ before took as many PSNs as the smallest MTU that this jump leaves room for.
    Message& read = messages_.back();
    const auto room = static_cast<std::uint32_t>(sequence - read.first);
    for (std::uint32_t mtu = largest_mtu; mtu >= smallest_mtu; mtu /= 2) {
      const std::uint32_t span = read.length == 0 ? room : packets_for(read.length, mtu);
      if (span <= room && span > read.span) read.span = span;
    }
    requests_.next = std::max(requests_.next, read.end());
    if (sequence == requests_.next) return;
  }
  requests_.skip(requests_.next, sequence, packet, true);
  requests_.acknowledge(acked_);
  seen.marks |= mark::gap;
}

void StreamTracker::note_path(const Packet& packet, std::uint8_t& known_ttl) {
  std::string change;
  if (known_ttl != 0 && packet.ttl != known_ttl) {
    change = fmt::format("the TTL went from {} to {}", known_ttl, packet.ttl);
  }
  known_ttl = packet.ttl;
  if (&known_ttl == &ttl_ && packet.src_port != src_port_) {
    if (!stream_.src_port_varies && change.empty()) {
      change = fmt::format("the UDP source port went from {} to {}", src_port_, packet.src_port);
    }
    stream_.src_port_varies = true;
    src_port_ = packet.src_port;
  }
  if (recovering_ && !change.empty()) recovery_->note_path_change(std::move(change));
}

void StreamTracker::on_request_while_recovering(const Packet& packet, const OpcodeInfo& info,
                                                Observation& seen) {
  // The rest of a message whose start came before a timeout's silence must have been sent then too.
  if (tail_overdue_ && cursor_ == requests_.next && !info.first) {
    count_old(packet, {}, seen);
    recovery_->on_resends(1, true, position());
    tail_overdue_ = !info.last;
    return;
  }
  // A single resend may be a selective repeat, which leaves the rest out on purpose.
  if (std::exchange(replayed_, 0) > 1) requests_.pass_over(cursor_, requests_.next);
  tail_overdue_ = false;
  recovery_->on_new_request(packet.moment());
}

Stuck StreamTracker::stuck_on(Sequence sequence) {
  Stuck stuck{.sequence = sequence, .psn = first_ + sequence};
  if (const PsnGap* hole = requests_.hole_at(sequence)) {
    stuck.since = hole->seen;
    stuck.if_refused = LossCause::lost_before_tap;
  } else if (const Sent* sent = requests_.find(sequence)) {
    stuck.since = {sent->frame, sent->time};
    stuck.size = sent->size;
    const bool discarded = sent->damaged && !link_.accepts_damaged();
    stuck.if_refused = sent->skipped ? LossCause::lost_before_tap
                       : discarded   ? LossCause::corrupted
                                     : LossCause::lost_after_tap;
  } else if (sequence >= 0) {
    stuck.if_refused = LossCause::lost_after_tap;
  }
  const Message* message = messages_.covering(sequence);
  if (message != nullptr && message->verb == Verb::read) {
    stuck.size = std::min(message->length, mtu_ != 0 ? mtu_ : largest_mtu);
  }
  return stuck;
}

bool StreamTracker::is_timeout(Sequence sequence, Nanos wait, Nanos now) const {
  const Nanos quiet = now - last_request_time_;
  const Nanos few_trips = 4 * std::min(rtt_, latest_time / 100);
  if (const auto wanted = recovering_ ? recovery_->wanted() : std::nullopt) {
    if (recovery_->waits_out_rnr()) return false;
    const Nanos patience =
        std::clamp(25 * few_trips, likely_timeout, std::max(certain_timeout, few_trips));
    return std::min(quiet, recovery_->waited(now)) >= (sequence < *wanted
                                                           ? std::max(shortest_timeout, few_trips)
                                                       : rtt_ != 0 ? patience
                                                                   : certain_timeout);
  }
  if (rtt_ != 0) {
    // Beside the receiver a round trip looks short, so ask for a pause in the requests too.
    return wait >= std::max(certain_timeout, few_trips / 2) ||
           (wait >= std::max(shortest_timeout, few_trips) && quiet >= wait / 4 &&
            (quiet >= likely_timeout || wait >= 25 * few_trips ||
             (recovering_ && recovery_->stuck_on(sequence) && !recovery_->saw_nak())));
  }
  const bool no_nak_came =
      link_.last_answer().frame != 0 || (recovering_ && recovery_->stuck_on(sequence));
  return wait >= certain_timeout || (no_nak_came && wait >= likely_timeout && quiet >= wait / 2);
}

Rewind StreamTracker::rewind_to(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  Rewind rewind{.stuck = stuck_on(sequence)};
  rewind.original_missing =
      rewind.stuck.if_refused == LossCause::lost_before_tap && sequence >= acked_;
  const Nanos sent = rewind.stuck.since.frame != 0 ? rewind.stuck.since.time : last_request_time_;
  rewind.wait = packet.time - std::max(sent, last_progress_time_);
  rewind.after_silence = is_timeout(sequence, rewind.wait, packet.time);
  if (info.verb != Verb::read || !responses_ || (recovering_ && recovery_->wanted())) return rewind;

  if (PsnGap* hole = responses_->hole_at(sequence)) {
    hole->lost = true;
    rewind.stuck.since = hole->seen;
    rewind.read_loss = LossCause::response_lost_before_tap;
  } else if (const Sent* response = responses_->find(sequence)) {
    rewind.stuck.since = {response->frame, response->time};
    rewind.stuck.size = response->size;
    // Resuming in the middle of a READ shows that the rest did not arrive.
    if (!rewind.after_silence || !opcode_info(response->opcode).first) {
      rewind.read_loss =
          response->damaged ? LossCause::corrupted : LossCause::response_lost_after_tap;
    }
  } else if (sequence >= 0 && sequence < responses_->next) {
    rewind.read_loss = LossCause::response_lost_after_tap;
  } else if (sequence > 0 && sequence == responses_->next && requests_.find(sequence) == nullptr) {
    rewind.stuck.since = {last_.frame, packet.time - rewind.wait};
    rewind.read_loss = LossCause::response_lost_before_tap;
  }
  return rewind;
}

void StreamTracker::on_old_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  const std::optional<Sequence> wanted = recovering_ ? recovery_->wanted() : std::nullopt;
  const bool replaying = recovery_ && cursor_ < requests_.next;
  const bool in_step = replaying && sequence == cursor_ && wanted != sequence;
  Rewind rewind;
  // Only responses have got this far, so whatever the silence, it has not been sent before.
  const bool outrun = sequence >= requested_ && !recovering_;
  if (!in_step && reliable_ && !outrun) rewind = rewind_to(sequence, packet, info);
  const Expectation expectation{
      .wanted =
          in_step || wanted == sequence || rewind.read_loss == LossCause::response_lost_before_tap,
      .asked = (wanted && sequence >= *wanted) || (replaying && sequence > cursor_) ||
               (ack_repeated_ && sequence == acked_),
      .after_silence = rewind.after_silence,
      .repeatable = (info.verb == Verb::read || info.verb == Verb::atomic) && sequence < acked_,
      .needless = !reliable_ || (sequence < acked_ && sequence >= 0 && info.verb != Verb::read &&
                                 info.verb != Verb::atomic)};
  OldPacket old = requests_.revisit(sequence, packet, expectation, books_.ledger);
  if (!reliable_ && old.kind == OldPacket::resend) old.kind = OldPacket::copy;
  count_old(packet, old, seen);
  if (old.kind == OldPacket::copy) return;

  if (packet.src_port != src_port_ || packet.ttl != ttl_) note_path(packet, ttl_);
  last_ = packet.moment();
  ++request_packets_;
  ++data_packets_;
  ++link_.data_packets;
  if (old.first_sighting && sequence >= 0) {
    requested_ = std::max(requested_,
                          sequence + (info.verb == Verb::read ? read_span(packet.dma_length) : 1));
    payload_bytes_ += packet.payload_length;
    messages_by_verb_[static_cast<int>(info.verb)] += info.last ? 1 : 0;
    if (Message* message = messages_.covering(sequence);
        message != nullptr && info.verb == Verb::send) {
      message->length += message->whole ? packet.payload_length : 0;
      largest_message_ = std::max(largest_message_, message->length);
    }
    // The PSNs that a READ's responses take belong to no request.
    const Sequence end = info.verb == Verb::read ? sequence + read_span(packet.dma_length) : 0;
    for (Sequence taken = sequence + 1;
         taken < end && requests_.hole_at(taken) != nullptr && taken < sequence + 4096; ++taken) {
      requests_.excuse(taken);
    }
  }
  if (reliable_ && (old.kind == OldPacket::late || old.earlier_was_late)) {
    recovery().on_late_original(sequence, position());
  }
  if (old.kind == OldPacket::resend) on_resent_request(sequence, packet, info, old, rewind, seen);
  last_request_time_ = packet.time;
}

void StreamTracker::on_resent_request(Sequence sequence, const Packet& packet,
                                      const OpcodeInfo& info, const OldPacket& old, Rewind rewind,
                                      Observation& seen) {
  Recovery& setbacks = recovery();
  const Nanos quiet = packet.time - last_request_time_;
  const bool timed_out =
      rewind.after_silence && quiet >= rewind.wait / 2 && (rtt_ != 0 || quiet >= certain_timeout);
  const bool continues =
      sequence >= cursor_ && setbacks.active() && setbacks.wanted() != sequence && !timed_out;
  if (!continues && !old.earlier_was_late) {
    if (rewind.stuck.since.frame == 0 && rewind.wait == 0)
      rewind = rewind_to(sequence, packet, info);
    if (old.also_resent != 0) {
      rewind.stuck.sequence -= old.also_resent;
      rewind.original_missing = rewind.stuck.sequence >= 0;
    }
    if (rewind.after_silence && replayed_ > 1) requests_.pass_over(cursor_, requests_.next);
    setbacks.on_rewind(rewind, position());
    // A sender whose window is full stops in the middle of a message too.
    tail_overdue_ = rewind.after_silence && in_message_ && !setbacks.saw_nak() &&
                    response_packets_ != 0 && requests_.next - sequence < most_outstanding_;
    cursor_ = setbacks.stuck_at().value_or(sequence);
    replayed_ = 0;
    if (rewind.after_silence) seen.marks |= mark::timeout;
    reread_next_ = INT64_MAX;
  }
  setbacks.on_resends(old.earlier_was_late ? 0 : 1 + old.also_resent,
                      (old.first_sighting || old.was_skipped) && sequence >= acked_, position());
  recovering_ = setbacks.active();
  damaged_waiting_ = 0;
  ack_repeated_ = false;
  ++replayed_;
  requests_.pass_over(cursor_, sequence - old.also_resent);
  cursor_ = sequence + 1;
  if (info.verb == Verb::read) {
    cursor_ = sequence + read_span(packet.dma_length);
    if (reread_next_ == INT64_MAX) {
      // Responses to an earlier repeat may still be on their way.
      reread_from_ = sequence < reread_end_ ? std::min(reread_from_, sequence) : sequence;
      reread_next_ = sequence;
      const Sent* last =
          responses_ && responses_->next == sequence ? responses_->find(sequence - 1) : nullptr;
      rereads_tail_ = last != nullptr && !opcode_info(last->opcode).last;
    }
    reread_end_ = std::max(reread_end_, cursor_);
    reread_frame_ = packet.frame;
  }
}

void StreamTracker::count_old(const Packet& packet, const OldPacket& old, Observation& seen) {
  if (old.kind == OldPacket::copy) seen.marks |= mark::duplicate;
  if (old.kind == OldPacket::late) seen.marks |= mark::out_of_order;
  if (old.kind == OldPacket::resend) {
    seen.marks |= mark::retransmission;
    const std::uint32_t count = old.earlier_was_late ? 0 : 1 + old.also_resent;
    stream_.retransmitted_packets += count;
    books_.ledger.totals.retransmitted_packets += count;
  }
  if (log() == nullptr) return;
  if (!old.first_sighting && old.kind != OldPacket::late)
    log()->set(packet.frame, &FrameNote::original_or_in_flight, old.before.frame);
  if (old.earlier_was_late) {
    log()->edit(old.before.frame, [](FrameNote& earlier) {
      earlier.marks = (earlier.marks & ~mark::retransmission) | mark::out_of_order;
    });
  }
}

}  // namespace rdmascope
