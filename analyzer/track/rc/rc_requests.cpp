// RcStream: the requester's side.
#include "track/rc/rc_stream.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {

void RcStream::on_request(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  const Sequence sequence = requests_.sequence_of(packet.psn);
  seen.stream = id();
  seen.sequence = sequence;
  all_answered_ = false;
  if (sequence >= 0) seen.marks |= mark::sequenced;
  if (sequence < requests_.next()) [[unlikely]]
    return on_old_request(sequence, packet, info, seen);

  const Nanos pause = packet.time - last_time();
  // Without ACKs to go by, only a long pause counts as idle. Across a gap it was still sending.
  if ((answered_ ? !requests_.has_outstanding() : pause > millisecond) &&
      (sequence == requests_.next() || messages_.span_guessed())) {
    add_time(counts_.idle, pause);
  }
  if (!answered_) longest_pause_ = std::max(longest_pause_, pause);
  if (sequence > requests_.next()) [[unlikely]]
    on_forward_jump(sequence, packet, seen);
  if (!route_.fits_request(packet)) [[unlikely]]
    recovery_.on_path_change(route_.follow_request(packet));
  last_request_time_ = packet.time;
  ++counts_.packets;
  count_data_packet(packet);
  if (recovery_.active()) [[unlikely]]
    on_request_while_recovering(packet, info, seen);
  on_new_request(packet, info, seen);
}

void RcStream::on_new_request(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  const Sequence sequence = requests_.next();
  const bool awaits_ack = answered_ || sequence < blind_history;
  requests_.add(packet, span_of(packet, info), awaits_ack);
  recovery_.replay.cursor = requests_.next();
  assemble(sequence, packet, info);
  if (info.verb == Verb::read) [[unlikely]]
    messages_.set_span_guessed(packet.headers_cut ||
                               (mtu_ == 0 && packet.dma_length > smallest_mtu));
  if (info.last) {
    seen.marks |= mark::ends_message;
  } else if (packet.payload_length != 0) {
    mtu_ = packet.payload_length;
  }
  if (packet.damaged()) [[unlikely]] {
    ++damaged_waiting_;
    last_damaged_ = sequence;
  }
  if (answered_)
    counts_.most_bytes_in_flight =
        std::max(counts_.most_bytes_in_flight, requests_.bytes_in_flight());

  if (notes() != nullptr) [[unlikely]] {
    notes()->edit(packet.frame, [&](FrameNote& note) {
      if (info.last) note.end_message(info.verb, messages_.latest_size());
      if (reliable() && awaits_ack && !seen.has(mark::retransmission))
        note.original_or_in_flight = requests_.bytes_in_flight();
    });
  }
  // No response will complete a message on UC.
  while (!reliable() && info.last && !messages_.empty()) release_oldest_message();
}

void RcStream::on_forward_jump(Sequence sequence, const Packet& packet, Observation& seen) {
  if (messages_.span_guessed()) {
    requests_.advance_to(messages_.fit_read_before(sequence));
    if (sequence == requests_.next()) return;
  }
  requests_.miss_up_to(sequence, packet.moment(), packet.ip_id);
  seen.marks |= mark::gap;
}

void RcStream::on_request_while_recovering(const Packet& packet, const OpcodeInfo& info,
                                           Observation& seen) {
  Replay& replay = recovery_.replay;
  if (replay.tail_overdue && replay.cursor == requests_.next() && !info.first) {
    count_old(packet, {}, seen);
    recovery_.on_resends(1, true, position());
    replay.tail_overdue = !info.last;
    return;
  }
  // A single resend may be a selective repeat, which leaves the rest out on purpose.
  if (std::exchange(replay.packets, 0) > 1) requests_.pass_over(replay.cursor, requests_.next());
  replay.tail_overdue = false;
  recovery_.on_new_request(packet.moment());
}

BlockedPacket RcStream::blocked_on(Sequence sequence) const {
  BlockedPacket blocked{.sequence = sequence, .psn = requests_.psn_of(sequence)};
  if (const PsnGap* gap = requests_.gap_at(sequence)) {
    blocked.since = gap->seen;
    blocked.if_refused = LossCause::lost_before_tap;
    blocked.sent_once = true;
  } else if (const SentPacket* sent = requests_.find(sequence)) {
    blocked.since = requests_.moment_of(*sent);
    blocked.size = sent->size;
    blocked.sent_once = !sent->resent;
    const bool discarded = sent->damaged && !direction_.accepts_damaged;
    blocked.if_refused = sent->skipped ? LossCause::lost_before_tap
                         : discarded   ? LossCause::corrupted
                                       : LossCause::lost_after_tap;
  } else if (sequence >= 0 && !requests_.had_gaps()) {
    blocked.if_refused = LossCause::lost_after_tap;
  }
  const PendingMessage* message = has_reads_ ? messages_.covering(sequence) : nullptr;
  if (message != nullptr && message->verb == Verb::read)
    blocked.size = std::min(message->length, mtu_ != 0 ? mtu_ : largest_mtu);
  return blocked;
}

Rewind RcStream::rewind_to(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  Rewind rewind{.blocked = blocked_on(sequence)};
  BlockedPacket& blocked = rewind.blocked;
  rewind.original_missing =
      blocked.if_refused == LossCause::lost_before_tap && sequence >= requests_.acked();
  const Nanos sent = blocked.since.frame != 0 ? blocked.since.time : last_request_time_;
  rewind.wait = packet.time - std::max(sent, last_progress_time_);
  // By then a sender that waits for ACKs out of sight has shown how long they take. A short silence
  // may be a pause, unless the NAK for this packet has been spent on an earlier resend.
  constexpr Sequence enough_requests = 64;
  const bool pace_known = !answered_ && requests_.next() >= enough_requests &&
                          (rewind.wait >= Recovery::longest_hardware_trip || !blocked.sent_once);
  rewind.after_silence =
      recovery_.is_timeout(sequence, rewind.wait, packet.time - last_request_time_, packet.time,
                           round_trip_, direction_, pace_known ? longest_pause_ : latest_time);
  if (info.verb != Verb::read || !reads_ || recovery_.wanted()) return rewind;

  const ReadTracker::Loss loss =
      reads_->loss_behind(sequence, rewind.after_silence, requests_.find(sequence) == nullptr,
                          {counts_.last.frame, packet.time - rewind.wait});
  if (loss.since.frame != 0) blocked.since = loss.since;
  blocked.size = loss.size.value_or(blocked.size);
  rewind.read_loss = loss.cause;
  return rewind;
}

void RcStream::on_old_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                              Observation& seen) {
  if (reuses_psn(sequence, packet, info)) return;
  const std::optional<Sequence> wanted = recovery_.wanted();
  const Sequence cursor = recovery_.replay.cursor;
  const Sequence acked = requests_.acked();
  const bool replaying = recovery_.has_begun() && cursor < requests_.next();
  const bool in_step = replaying && sequence == cursor && wanted != sequence;
  // Only responses have got this far, so whatever the silence, it has not been sent before.
  const bool outrun = sequence >= requests_.requested() && !recovery_.active();
  const Rewind rewind =
      in_step || outrun || !reliable() ? Rewind{} : rewind_to(sequence, packet, info);
  const bool fetches = info.verb == Verb::read || info.verb == Verb::atomic;
  // A replay has passed this gap and left it open. It is likelier that both were lost and another
  // replay fills it, than that both are late.
  const std::optional<Sequence> blocked = recovery_.blocked_at();
  const bool owed = blocked && sequence >= *blocked && sequence < cursor && recovery_.saw_nak() &&
                    requests_.gap_at(sequence) != nullptr;
  const Expectation expectation{
      .wanted =
          in_step || wanted == sequence || rewind.read_loss == LossCause::response_lost_before_tap,
      .asked = (wanted && sequence >= *wanted) || (replaying && sequence > cursor) ||
               (ack_repeated_ && sequence == acked) || owed,
      .after_silence = rewind.after_silence,
      .repeatable = fetches && sequence < acked,
      .needless = !reliable() || (sequence < acked && sequence >= 0 && !fetches),
      .hosts_doubled = direction_.mostly_doubled(),
      .never_asked = answered_ && !recovery_.has_seen_sequence_nak()};
  const bool followed = messages_.follows(info.verb);
  const PsnGap* gap = followed ? requests_.gap_at(sequence) : nullptr;
  const Moment missed = gap != nullptr ? gap->seen : Moment{};
  OldPacket old = requests_.revisit(sequence, packet, expectation, notes());
  if (!reliable() && old.kind == OldPacket::resend) old.kind = OldPacket::copy;
  count_old(packet, old, seen);
  if (old.kind == OldPacket::copy) return;

  if (!route_.fits_request(packet)) recovery_.on_path_change(route_.follow_request(packet));
  ++counts_.packets;
  count_data_packet(packet);
  if (old.first_sighting && sequence >= 0) on_missing_request(sequence, packet, info);
  if (followed) note_old_message(sequence, packet, info, old.kind == OldPacket::resend, missed);
  if (reliable() && (old.kind == OldPacket::late || old.earlier_was_late))
    recovery_.on_late_original(sequence, position());
  if (old.kind == OldPacket::resend && old.overtaken) {
    // It belongs to a replay that has moved on, and starts none.
    recovery_.on_late_resend(sequence, position());
    recovery_.on_resends(old.resends(), false, position());
  } else if (old.kind == OldPacket::resend) {
    on_resent_request(sequence, packet, info, old, rewind, seen);
  }
  if (!answered_ && !rewind.after_silence)
    longest_pause_ = std::max(longest_pause_, packet.time - last_request_time_);
  last_request_time_ = packet.time;
}

/// Takes a request that fills a gap, whether it is late or resent.
void RcStream::on_missing_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  constexpr Sequence most_excused = 4096;
  const Sequence end = sequence + span_of(packet, info);
  requests_.note_requested(end);
  assemble(sequence, packet, info);
  // The PSNs that a READ's responses take belong to no request.
  for (Sequence taken = sequence + 1;
       taken < std::min(end, sequence + most_excused) && requests_.gap_at(taken) != nullptr;
       ++taken) {
    requests_.excuse(taken);
  }
}

void RcStream::on_resent_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                                 const OldPacket& old, Rewind rewind, Observation& seen) {
  constexpr Nanos long_quiet = 30 * millisecond;
  check_rnr_wait(sequence, packet);
  Replay& replay = recovery_.replay;
  const Nanos quiet = packet.time - last_request_time_;
  // A sender that congestion control has slowed leaves long pauses within one replay.
  const bool timed_out = rewind.after_silence && quiet >= rewind.wait / 2 &&
                         quiet >= (round_trip_.known() ? Recovery::slowest_pace : long_quiet);
  const bool continues = sequence >= replay.cursor && recovery_.active() &&
                         recovery_.wanted() != sequence && !timed_out;
  if (!continues && !old.earlier_was_late) {
    if (rewind.blocked.since.frame == 0 && rewind.wait == 0)
      rewind = rewind_to(sequence, packet, info);
    if (old.also_resent != 0) {
      recovery_.forget_disorder();
      rewind.blocked.sequence -= old.also_resent;
      rewind.original_missing = rewind.blocked.sequence >= 0;
    }
    if (rewind.after_silence && replay.packets > 1)
      requests_.pass_over(replay.cursor, requests_.next());
    recovery_.on_rewind(rewind, position());
    // A sender whose window is full stops in the middle of a message too.
    const bool in_message = !messages_.empty() && !messages_[messages_.size() - 1].has_last;
    const bool had_stopped = quiet >= rewind.wait / 2 && sequence < replay.cursor;
    replay = {.cursor = recovery_.blocked_at().value_or(sequence),
              .tail_overdue = rewind.after_silence && had_stopped && in_message &&
                              !recovery_.saw_nak() && answered_ && sequence >= requests_.acked() &&
                              requests_.next() - sequence < requests_.most_outstanding()};
    if (rewind.after_silence) seen.marks |= mark::timeout;
    if (reads_) reads_->on_rewind();
  }
  recovery_.on_resends(old.resends(),
                       (old.first_sighting || old.was_skipped) && sequence >= requests_.acked(),
                       position());
  damaged_waiting_ = 0;
  ack_repeated_ = false;
  ++replay.packets;
  requests_.pass_over(replay.cursor, sequence - old.also_resent);
  replay.cursor = sequence + span_of(packet, info);
  if (info.verb == Verb::read) reads().on_repeated_read(sequence, replay.cursor, packet.frame);
  if (info.verb == Verb::read && replay.packets == 1)
    witness_.on_repeated_read(sequence, requests_.next(), packet);
}

}  // namespace rdmascope
