// RcStream: what it is left waiting for, and where its ends break the transport's rules.
#include "track/rc/rc_stream.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {

std::optional<StuckRead> StreamWitness::stuck_read(Sequence next, std::uint32_t mtu) const {
  if (!repeated_ || repeated_->next != next) return std::nullopt;
  StuckRead read = repeated_->read;
  read.size_known = mtu != 0;
  read.response_size = std::min<std::uint32_t>(repeated_->length, mtu != 0 ? mtu : largest_mtu);
  read.responses_pass_tap = first_large_ == repeated_->sequence;
  read.large_ones_worked = first_large_ < repeated_->sequence;
  return read;
}

void RcStream::describe_backlog(EventSink& sink) const {
  if (!reliable() || refused_ || all_answered_) return;
  const Sequence acked = requests_.acked();
  const Sequence next = requests_.next();
  Backlog backlog{.stream = id(),
                  .as_of = last().frame,
                  .psn = requests_.psn_of(acked).value(),
                  .packets = static_cast<std::uint64_t>(std::max<Sequence>(next - acked, 0)),
                  .last_progress = last_progress_time_,
                  .round_trip = round_trip_.smoothed(),
                  .next_hop = witness_.next_hop(),
                  .recovering = recovery_.blocked_at().has_value(),
                  .stuck_read = witness_.stuck_read(next, mtu_)};
  if (backlog.packets == 0 && !backlog.stuck_read) return;
  // An application may disconnect without waiting for its last requests.
  if (disconnected_ && !recovery_.has_begun()) return;

  // Without the MTU a READ may take more PSNs than the ring has places.
  for (std::uint32_t i = 0; i < messages_.size(); ++i) {
    const PendingMessage& message = messages_[i];
    const bool fetches = message.verb == Verb::read || message.verb == Verb::atomic;
    if (!fetches || message.end() <= acked) continue;
    backlog.demands.include(message.start);
    ++backlog.demand_count;
  }
  for (Sequence each = std::max(acked, next - requests_.capacity()); each < next; ++each) {
    const SentPacket* sent = requests_.find(each);
    if (sent == nullptr || !sent->ack_request) continue;
    const Verb verb = opcode_info(sent->opcode).verb;
    if (verb == Verb::read || verb == Verb::atomic) continue;
    backlog.demands.include(requests_.moment_of(*sent));
    ++backlog.demand_count;
  }
  sink.on_event(backlog);
}

std::uint32_t RcStream::undelivered_bytes() const {
  // With no ACK in sight, a single retry has most likely worked.
  const bool stuck = recovery_.fruitless_tries() >= (answered_ ? 1 : 2);
  if (all_answered_ || !(refused_ || stuck)) return 0;
  const Sequence first = std::max(requests_.acked(), recovery_.blocked_at().value_or(0));
  if (first >= requests_.next()) return 0;
  if (first == 0) return requests_.bytes();
  if (const SentPacket* sent = requests_.find(first))
    return requests_.bytes() - sent->bytes_through + sent->size;
  return answered_ ? requests_.bytes_in_flight() : 0;
}

void RcStream::note_offence(Offence kind, const Packet& packet, Offences first) const {
  Offences& all = direction_.note_anomaly().offences[kind];
  if (!all.events) {
    all = std::move(first);
    all.stream = id();
    all.psn = packet.psn.value();
    all.next_psn = requests_.next_psn().value();
  }
  all.events.add(packet.moment());
}

bool RcStream::reuses_psn(Sequence sequence, const Packet& packet, const OpcodeInfo& info) {
  // A new connection with the same QP number and start PSN begins at 0, or near it if the capture
  // missed its first packets; a miscount lands just short of the next PSN.
  const bool may_be_new_connection = sequence <= 0 || requests_.next() - sequence > sequence + 1;
  if (!reliable() || may_be_new_connection || packet.damaged() ||
      sequence >= requests_.requested() || recovery_.replay.cursor != requests_.next()) {
    return false;
  }
  Offences reuse{.verb = info.verb};
  const bool surely_paired = status_.pairing == Pairing::cm || direction_.streams_opened == 1;
  const SentPacket* response =
      reads_ && surely_paired ? reads_->responses().find(sequence) : nullptr;
  if (const SentPacket* sent = requests_.find(sequence)) {
    if (sent->damaged) return false;
    reuse.earlier = requests_.moment_of(*sent);
    reuse.earlier_verb = opcode_info(sent->opcode).verb;
  } else if (response != nullptr && !response->damaged) {
    reuse.earlier = reads_->responses().moment_of(*response);
    reuse.earlier_verb = Verb::read;
  }
  if (reuse.earlier.frame == 0 || reuse.earlier_verb == info.verb) return false;
  note_offence(Offence::psn_reused, packet, reuse);
  ++counts_.packets;
  count_data_packet(packet);
  return true;
}

void RcStream::check_rnr_wait(Sequence sequence, const Packet& resend) const {
  const auto rnr = recovery_.pending_rnr();
  if (!rnr || recovery_.wanted() != sequence) return;
  const auto& [nak, wait] = *rnr;
  // Timestamps are too coarse to judge the shortest waits by.
  if (wait >= 100 * microsecond && resend.time >= nak.time && resend.time - nak.time < wait / 2)
    note_offence(Offence::rnr_wait_cut_short, resend, {.earlier = nak, .wait_asked = wait});
}

void RcStream::on_response_out_of_reach(const Packet& response) const {
  // No link moves packets faster than this, so the capture cannot have missed the PSNs between.
  constexpr Nanos least_packet_time = 1;
  const Sequence ahead = (response.psn.value() - requests_.next_psn().value()) & 0xffffff;
  // Responders differ in the PSN with which they acknowledge a duplicate.
  const bool drawn_by_duplicate =
      recovery_.has_begun() ||
      (direction_.anomalies && direction_.anomalies->offences.contains(Offence::psn_reused));
  if (status_.pairing != Pairing::cm || ended() || drawn_by_duplicate || response.damaged() ||
      response.time - last_time() > ahead * least_packet_time) {
    return;
  }
  note_offence(Offence::response_outside_window, response, {});
}

}  // namespace rdmascope
