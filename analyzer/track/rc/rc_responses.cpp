// RcStream: the responder's side.
#include "track/rc/rc_stream.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {

void RcStream::on_response(const Packet& packet, const OpcodeInfo& info, Observation& seen) {
  const Sequence sequence = requests_.sequence_of(packet.psn);
  seen.stream = id();
  seen.sequence = sequence;
  if (sequence >= 0) seen.marks |= mark::sequenced;
  if (packet.ttl != route_.response_ttl) [[unlikely]]
    recovery_.on_path_change(route_.follow_response(packet));
  if (info.role == Role::read_response) {
    on_read_response(sequence, packet, info, seen);
    if (seen.has(mark::duplicate)) return;
  } else if (packet.headers_cut) [[unlikely]] {
    // Without its syndrome it may be a NAK, which acknowledges only what came before.
    counts_.last = packet.moment();
    if (sequence > requests_.acked()) recovery_.on_acknowledgement(sequence, true, position());
    acknowledge(sequence, packet, info, seen);
    all_answered_ = sequence + 1 >= requests_.next();
  } else if (Syndrome{packet.syndrome}.is_ack()) {
    on_ack(sequence, packet, info, seen);
  } else {
    ++counts_.naks;
    on_nak(sequence, packet, seen);
  }
  if (info.has(aeth_header)) msn_ = packet.msn();
  counts_.last = packet.moment();
  ++counts_.packets;
  ++counts_.response_packets;
  answered_ = true;
}

void RcStream::catch_up(const Packet& response) {
  const Sequence sequence = requests_.sequence_of(response.psn);
  const OpcodeInfo& info = opcode_info(response.opcode);
  const Moment latest = std::exchange(counts_.last, response.moment());
  Observation unused;
  // The READ responses that came before this one are not missing.
  if (messages_.reads_waiting() != 0) reads().responses().advance_to(sequence);
  if (info.role == Role::read_response && reads().is_new(sequence)) {
    fit_read(sequence, response, info);
    reads().add(sequence, response);
  }
  if (Syndrome{response.syndrome}.is_ack()) {
    acknowledge(sequence + 1, response, info, unused);
  } else {
    on_nak(sequence, response, unused);
  }
  requests_.forget_most_outstanding();
  if (latest.frame > counts_.last.frame) counts_.last = latest;
  if (notes() != nullptr) notes()->set(response.frame, &FrameNote::stream, id());
}

void RcStream::time_ack(const SentPacket& request, const Packet& packet, Observation& seen) {
  if (notes() != nullptr) notes()->link_ack(packet.frame, requests_.moment_of(request).frame);
  // Which sending of a resent packet an ACK answers is unknown.
  if (request.resent || packet.time < request.time) return;
  seen.ack_rtt = packet.time - request.time;
  direction_.longest_rtt = std::max(direction_.longest_rtt, seen.ack_rtt);
  direction_.shortest_rtt = std::min(direction_.shortest_rtt, seen.ack_rtt);
  round_trip_.add(seen.ack_rtt);
}

void RcStream::on_ack(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                      Observation& seen) {
  const SentPacket* request = requests_.find(sequence);
  const bool progress = sequence >= requests_.acked();
  if (progress && request != nullptr) {
    time_ack(*request, packet, seen);
    largest_answered_ = std::max<std::uint32_t>(largest_answered_, request->size);
  }
  const bool solicited =
      request == nullptr || request->ack_request || opcode_info(request->opcode).last;
  if (!progress && sequence >= 0) [[unlikely]]
    seen.marks |= mark::duplicate_ack;
  ack_repeated_ =
      sequence == requests_.acked() - 1 && sequence >= 0 && packet.syndrome == last_syndrome_;
  last_syndrome_ = packet.syndrome;
  if ((ack_repeated_ || (!solicited && request->copied)) && !recovery_.has_begun()) [[unlikely]]
    direction_.note_anomaly().duplicate_acks.add(packet.moment());
  if (recovery_.active()) [[unlikely]] {
    counts_.last = packet.moment();
    // The originals had arrived, so it was not their loss that stopped the sender.
    if (progress && sequence >= recovery_.replay.cursor) recovery_.replay.tail_overdue = false;
    recovery_.on_acknowledgement(sequence + 1, solicited, position());
  }
  acknowledge(sequence + 1, packet, info, seen);
}

void RcStream::acknowledge(Sequence end, const Packet& packet, const OpcodeInfo& info,
                           Observation& seen) {
  if (end <= requests_.acked()) return;
  if (messages_.reads_waiting() != 0 && reads().expect_up_to(end, messages_, packet)) [[unlikely]] {
    seen.marks |= info.role == Role::read_response ? mark::gap : mark::acked_unseen;
  }
  if (notes() != nullptr) link_acknowledged(end, packet.frame);
  // All that was sent before the first response was in flight, unless earlier ones were missed.
  if (!answered_)
    counts_.most_bytes_in_flight = requests_.next() < blind_history ? requests_.bytes() : 0;
  if (requests_.advance_acked(end)) [[unlikely]]
    seen.marks |= mark::acked_unseen;
  last_progress_time_ = packet.time;

  while (messages_.oldest_ends_by(end)) release_oldest_message(packet.moment());
  // A responder may count a READ as it starts to answer, or as it ends.
  if (!packet.headers_cut && (info.role != Role::read_response || info.last))
    missed_.on_msn(packet.msn(), messages_);
  direction_.largest_answered = std::max(direction_.largest_answered, largest_answered_);
  if (damaged_waiting_ != 0 && last_damaged_ < end) [[unlikely]] {
    direction_.note_anomaly().damaged_but_acknowledged += std::exchange(damaged_waiting_, 0);
    direction_.accepts_damaged = true;
  }
}

void RcStream::link_acknowledged(Sequence end, FrameNumber frame) {
  const Sequence stop = std::min(end, requests_.next());
  for (Sequence each = std::max(requests_.acked(), stop - requests_.capacity()); each < stop;
       ++each) {
    if (const SentPacket* sent = requests_.find(each))
      notes()->link_ack(requests_.moment_of(*sent).frame, frame);
  }
}

void RcStream::on_nak(Sequence sequence, const Packet& packet, Observation& seen) {
  const Syndrome syndrome{packet.syndrome};
  if (syndrome.is_reserved()) return;
  counts_.last = packet.moment();
  if (sequence > requests_.acked()) recovery_.on_acknowledgement(sequence, true, position());
  const bool stale = sequence < requests_.acked() && requests_.acked() > 0;
  acknowledge(sequence, packet, opcode_info(packet.opcode), seen);
  if (syndrome.is_sequence_nak() && sequence >= requests_.next()) {
    requests_.miss_up_to(sequence + 1, packet.moment());
    recovery_.replay.cursor = requests_.next();
  }
  const BlockedPacket blocked = blocked_on(sequence);
  if (notes() != nullptr && blocked.since.frame != 0 && blocked.since.frame != packet.frame) {
    notes()->set(packet.frame, &FrameNote::related, blocked.since.frame);
    notes()->edit(blocked.since.frame, [&](FrameNote& note) {
      if (note.related == 0) note.related = packet.frame;
    });
  }
  if (syndrome.is_fatal()) on_fatal_nak(sequence, packet);
  if (syndrome.is_fatal() || stale) return;

  if (syndrome.is_rnr()) {
    if (MessageTransit* transit = messages_.transit_of(sequence)) transit->refused = true;
    return recovery_.on_rnr_nak(blocked, syndrome.rnr_wait(), position());
  }
  if (PsnGap* gap = requests_.gap_at(sequence)) gap->lost = true;
  recovery_.on_sequence_nak(blocked, position());
}

void RcStream::on_fatal_nak(Sequence sequence, const Packet& packet) {
  if (std::exchange(refused_, true)) return;
  FatalNak nak{.stream = id(),
               .moment = packet.moment(),
               .requester = packet.dst,
               .responder = packet.src,
               .code = Syndrome{packet.syndrome}.code(),
               .psn = packet.psn.value(),
               .largest_answered = largest_answered_,
               .served = witness_.served()};
  if (const PendingMessage* message = messages_.covering(sequence); message && message->has_first) {
    nak.request = Request{message->start,           message->verb,
                          message->length,          message->rkey,
                          message->virtual_address, message->has_last || message->length_declared};
    nak.reads_outstanding = message->read_depth;
  }
  if (const SentPacket* sent = requests_.find(sequence)) {
    nak.packet_size = sent->size;
    nak.full_sized = opcode_info(sent->opcode).first && !opcode_info(sent->opcode).last;
  }
  shard_.output.on_event(nak);
}

/// Corrects what the requests said of the READ that a response belongs to.
void RcStream::fit_read(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  if (!info.last && packet.payload_length != 0) mtu_ = packet.payload_length;
  if (const std::optional<Sequence> end = messages_.fit_read_to(sequence, info.last, mtu_)) {
    requests_.note_requested(std::max(*end, requests_.next()));
    recovery_.replay.cursor = requests_.next();
  }
  // A response to a request that was not captured accounts for its PSN; the first shares it with
  // the request.
  if (sequence >= requests_.next()) {
    requests_.open_gap(requests_.next(), sequence + 1, packet.moment());
    recovery_.replay.cursor = requests_.next();
  }
  if (!info.first) requests_.excuse(sequence);
}

void RcStream::on_read_response(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                                Observation& seen) {
  ReadTracker& tracker = reads();
  if (!tracker.is_new(sequence)) [[unlikely]]
    return on_old_read_response(sequence, packet, seen);
  count_data_packet(packet);
  fit_read(sequence, packet, info);
  if (sequence > tracker.responses().next() && tracker.expect_up_to(sequence, messages_, packet))
    seen.marks |= mark::gap;
  tracker.add(sequence, packet);
  witness_.on_read_response(sequence, packet.payload_length);
  messages_.add_read_response(sequence, packet);
  counts_.payload_bytes += packet.payload_length;
  missed_.on_read_response(packet.payload_length);
  largest_answered_ = std::max(largest_answered_, packet.payload_length);

  if (const PendingMessage* read = messages_.covering(sequence)) {
    if (notes() != nullptr) notes()->set(packet.frame, &FrameNote::related, read->start.frame);
    if (const SentPacket* request = info.first ? requests_.find(sequence) : nullptr)
      time_ack(*request, packet, seen);
    // The requester has known for a round trip of any gap seen before it sent this READ, and has
    // not asked again.
    if (info.last && !recovery_.active())
      tracker.responses().acknowledge_seen_before(read->start.frame);
  }
  if (recovery_.active()) [[unlikely]] {
    if (tracker.resumes_read(sequence, info.last)) {
      count_old(packet, {.first_sighting = true}, seen);
      recovery_.on_resends(1, false, position());
      recovery_.on_read_response(sequence, packet.moment());
    }
    recovery_.on_acknowledgement(sequence + 1, true, position());
  }
  acknowledge(sequence + 1, packet, info, seen);
}

void RcStream::on_old_read_response(Sequence sequence, const Packet& packet, Observation& seen) {
  const bool asked = reads_->was_asked_again(sequence);
  const OldPacket old = reads_->revisit(sequence, packet, direction_.mostly_doubled(), notes());
  count_old(packet, old, seen);
  if (old.kind == OldPacket::copy) return;
  count_data_packet(packet);
  if (old.first_sighting) {
    counts_.payload_bytes += packet.payload_length;
    messages_.add_read_response(sequence, packet);
  }
  if (old.kind == OldPacket::late) recovery_.on_late_original(sequence, position());
  if (old.kind != OldPacket::resend) return;

  const Sequence replay_start = sequence - old.also_resent;
  if (!asked) {
    recovery_.on_rewind(
        {.blocked = {replay_start, packet.psn, old.before}, .read_loss = LossCause::lost_somewhere},
        position());
    reads_->assume_repeated_read(replay_start);
  }
  if (notes() != nullptr) notes()->set(packet.frame, &FrameNote::related, reads_->asked_in());
  reads_->on_resent_response(sequence);
  recovery_.on_resends(old.resends(), false, position());
  recovery_.on_read_response(replay_start, packet.moment());
}

}  // namespace rdmascope
