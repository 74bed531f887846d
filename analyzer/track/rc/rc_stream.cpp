// RcStream: its start, its pairing, and what it reports.
#include "track/rc/rc_stream.h"

#include "base/invariant.h"
#include "wire/infiniband/bth.h"

namespace rdmascope {

RcStream::RcStream(ShardState& shard, Direction& direction, const Packet& opener, Psn first,
                   std::uint32_t mtu)
    : witness_{opener},
      requests_{shard.history, first},
      shard_{shard},
      messages_{shard.history},
      direction_{direction},
      last_request_time_{opener.time},
      mtu_{mtu},
      route_{opener.src_port, opener.ttl},
      reliable_{opcode_info(opener.opcode).transport != Transport::uc},
      counts_{opener.moment()},
      identity_{shard.output.open_stream(
          StreamIdentity::of(opener, opcode_info(opener.opcode).transport), opener.moment())} {
  ++direction.streams_opened;
  id_ = identity_.id;
  messages_.audience() = MessageAudience::anyone();
  shard.output.in_order([this] {
    id_ = identity_.id = shard_.output.public_id(id_);
    messages_.audience() = shard_.output.audience_of(identity_);
  });
}

void RcStream::adopt(const StreamCounts& responses) {
  counts_.packets += responses.packets;
  counts_.response_packets += responses.response_packets;
  counts_.payload_bytes += responses.payload_bytes;
  counts_.retransmitted_packets += responses.retransmitted_packets;
  counts_.naks += responses.naks;
}

StreamPosition RcStream::position(EventSink& events) const {
  return {id(),
          direction_,
          events,
          counts_.last,
          requests_.acked(),
          requests_.next(),
          data_packets_reported_ + counts_.data_packets};
}

ReadTracker& RcStream::reads() {
  if (!reads_) reads_ = std::make_unique<ReadTracker>(shard_.history);
  return *reads_;
}

void RcStream::count_data_packet(const Packet& packet) {
  counts_.last = packet.moment();
  ++counts_.data_packets;
  ++direction_.data_packets;
}

void RcStream::count_old(const Packet& packet, const OldPacket& old, Observation& seen) {
  seen.marks |= old.marks();
  counts_.retransmitted_packets += old.resends();
  shard_.output.totals.retransmitted_packets += old.resends();
  if (notes() == nullptr) return;
  if (!old.first_sighting && old.kind != OldPacket::late)
    notes()->set(packet.frame, &FrameNote::original_or_in_flight, old.before.frame);
  if (old.earlier_was_late) {
    notes()->edit(old.before.frame, [](FrameNote& earlier) {
      earlier.marks = (earlier.marks & ~mark::retransmission) | mark::out_of_order;
    });
  }
}

void RcStream::set_paired(Pairing how, std::uint32_t src_qp,
                          std::optional<std::uint16_t> peer_pkey) {
  status_.peer_pkey = peer_pkey;
  if (status_.pairing != Pairing::unpaired) return;
  status_.pairing = how;
  status_.src_qp = src_qp;
  status_.ambiguous = false;
  shard_.output.on_event(StreamPaired{id(), how, src_qp, counts_.last});
}

bool RcStream::disowns_responses(const Packet& request, const OpcodeInfo& info) {
  // A capture may store this many responses ahead of their request.
  constexpr Sequence most_skew = 64;
  const Sequence sequence = requests_.sequence_of(request.psn);
  const Sequence requested = requests_.requested();
  if (!reads_ || !reads_->has_responses() || sequence < requested || sequence >= requests_.next() ||
      recovery_.active()) {
    return false;
  }
  // Such a response leaves a gap for its request.
  const bool has_place =
      requests_.gap_at(sequence) != nullptr || requests_.find(sequence) != nullptr;
  const bool too_far_ahead =
      sequence == requested && requests_.next() - sequence > span_of(request, info) + most_skew;
  if (has_place && !too_far_ahead) return false;
  requests_.retreat_to_requested();
  recovery_.replay.cursor = requested;
  reads_.reset();
  status_.pairing = Pairing::unpaired;
  status_.src_qp.reset();
  return true;
}

void RcStream::forget_responses() {
  requests_.forget_acknowledgements();
  recovery_.replay.cursor = requests_.next();
  reads_.reset();
  counts_.packets -= std::exchange(counts_.response_packets, 0);
  counts_.most_bytes_in_flight = 0;
  counts_.idle = 0;
  round_trip_ = {};
  missed_ = {};
  completions_ = {};
  last_progress_time_ = 0;
  answered_ = false;
  status_.pairing = Pairing::unpaired;
  status_.src_qp.reset();
  status_.peer_pkey.reset();
}

void RcStream::set_ambiguous(Psn psn, bool all_answered) {
  requests_.acknowledge(std::min(requests_.sequence_of(psn) + 1, requests_.next()));
  status_.ambiguous = true;
  all_answered_ = all_answered;
  // Whichever responses are its own, they brought what its READs asked for.
  if (all_answered && !answered_) counts_.payload_bytes += std::exchange(read_bytes_asked_, 0);
}

void RcStream::assume_answered(Psn psn, Nanos time) {
  const Sequence end = std::min(requests_.sequence_of(psn) + 1, requests_.next());
  if (end <= requests_.acked()) return;
  requests_.advance_acked(end);
  last_progress_time_ = time;
}

GapFates RcStream::with_missed_traffic(GapFates of_requests, const GapFates& of_responses) const {
  missed_.estimate(of_requests.capture_missed.count, of_responses.capture_missed.count,
                   mtu_ <= largest_mtu ? mtu_ : 0, messages_, of_requests);
  of_requests.add(of_responses);
  return of_requests;
}

void RcStream::report(std::uint16_t sent_mtu, std::uint16_t peer_mtu) {
  status_.path_mtu = mtu_ <= largest_mtu ? mtu_ : 0;
  status_.src_port_varies = route_.src_port_varies;
  status_.sent_mtu = sent_mtu;
  // A stream that has been wound up has no history left, and keeps its last figure.
  if (requests_.capacity() != 0) status_.undelivered_bytes = undelivered_bytes();
  if (peer_mtu != 0) status_.peer_mtu = peer_mtu;
  data_packets_reported_ += counts_.data_packets;
  shard_.output.on_event(StreamProgress{identity_, status_, counts_.take(),
                                        round_trip_.take_samples(),
                                        std::exchange(completions_, {})});
  GapFates fates = with_missed_traffic(requests_.take_settled(),
                                       reads_ ? reads_->responses().take_settled() : GapFates{});
  missed_.settle(fates);
  if (fates) shard_.output.on_event(GapsResolved{id(), std::move(fates)});
}

void RcStream::describe_open(EventSink& sink) const {
  describe_backlog(sink);
  describe_unsettled(sink);
}

void RcStream::describe_unsettled(EventSink& sink) const {
  recovery_.describe_open(position(sink), all_answered_);
  GapFates fates = with_missed_traffic(requests_.unsettled(),
                                       reads_ ? reads_->responses().unsettled() : GapFates{});
  if (!reliable() && fates.undetermined) {
    // Nothing on UC would ever repair or acknowledge a gap.
    LossTally gaps{std::exchange(fates.undetermined, {})};
    sink.on_event(LossEpisode{id(),
                              {identity_.src, identity_.dst},
                              gaps.events.span,
                              {{LossCause::unreliable_gap, gaps}}});
  }
  if (fates) sink.on_event(GapsResolved{id(), std::move(fates)});
}

void RcStream::wind_up() {
  if (requests_.acked() > requests_.next() && !messages_.span_guessed())
    requests_.miss_up_to(requests_.acked(), counts_.last);
  describe_backlog(shard_.output);
  if (requests_.capacity() != 0) status_.undelivered_bytes = undelivered_bytes();
  recovery_.close(position(), all_answered_);
  describe_unsettled(shard_.output);
  missed_.settle(with_missed_traffic(requests_.unsettled(), {}));
  while (!messages_.empty()) release_oldest_message();
  recovery_.replay = {requests_.next()};
  requests_.forget();
  messages_.forget();
  reads_.reset();
}

void RcStream::check_invariants() const {
  requests_.check_invariants();
  messages_.check_invariants();
  recovery_.check_invariants();
  round_trip_.check_invariants();
  if (reads_) reads_->check_invariants();
  invariant(messages_.empty() || messages_[messages_.size() - 1].end() <= requests_.next(),
            "every message lies within the window");
  invariant(counts_.response_packets <= counts_.packets, "responses count as packets");
  invariant(status_.src_qp.has_value() == (status_.pairing != Pairing::unpaired),
            "a stream has a source QP just when it is paired");
}

}  // namespace rdmascope
