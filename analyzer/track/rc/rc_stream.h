// One connected stream, RC, XRC or UC: its requests, and the responses paired with them. It routes
// each packet among the parts that hold the state; docs/architecture.md has the state machine.
#pragma once

#include <memory>
#include <optional>

#include "base/prefetch.h"
#include "track/rc/host_pair.h"
#include "track/rc/message_assembler.h"
#include "track/rc/missed_traffic.h"
#include "track/rc/read_tracker.h"
#include "track/rc/recovery.h"
#include "track/rc/request_window.h"
#include "track/rc/round_trip.h"
#include "track/rc/route.h"
#include "track/rc/stream_tally.h"
#include "track/rc/stream_witness.h"

namespace rdmascope {

class alignas(cache_line) RcStream {
 public:
  /// `opener` is its first request in the capture, and `first` the PSN that it starts from.
  RcStream(ShardState& shard, Direction& direction, const Packet& opener, Psn first,
           std::uint32_t mtu);

  StreamId id() const { return id_; }
  const StreamIdentity& identity() const { return identity_; }
  bool reliable() const { return reliable_; }
  const RequestWindow& requests() const { return requests_; }
  const MessageAssembler& messages() const { return messages_; }
  const Recovery& recovery() const { return recovery_; }
  const Route& route() const { return route_; }
  /// Whether any response to it has been seen.
  bool answered() const { return answered_; }
  bool has_reads() const { return has_reads_ || reads_; }
  /// By a fatal NAK or a disconnection.
  bool ended() const { return refused_ || disconnected_; }
  /// Nothing is outstanding, so only a new request can follow.
  bool at_rest() const {
    return !reliable() || (!requests_.has_outstanding() && !recovery_.blocked_at());
  }
  Moment last() const { return counts_.last; }
  Nanos last_time() const { return last().time; }
  /// Of the latest response.
  std::uint32_t msn() const { return msn_; }

  void on_request(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  void on_response(const Packet& packet, const OpcodeInfo& info, Observation& seen);

  // Pairing tells it these.
  void set_paired(Pairing how, std::uint32_t src_qp, std::optional<std::uint16_t> peer_pkey);
  void set_disconnected() { disconnected_ = true; }
  /// Counts responses that came before pairing.
  void adopt(const StreamCounts& responses);
  /// Acts on the latest of those.
  void catch_up(const Packet& response);
  /// If a request takes a PSN that the paired responses had used, they are another stream's:
  /// forgets them, and returns true.
  bool disowns_responses(const Packet& request, const OpcodeInfo& info);
  /// All that it was taken to have been answered with belongs to another stream.
  void forget_responses();
  /// Its responses cannot be told from those of other streams, but they got as far as `psn`.
  void set_ambiguous(Psn psn, bool all_answered);
  /// Some of those streams still wait. The responses up to `psn`, the last at `time`, are its
  /// share.
  void assume_answered(Psn psn, Nanos time);

  /// The QP that its handshake named sent a response that no request comes near.
  void on_response_out_of_reach(const Packet& response) const;

  /// Emits what has happened since the last report. The MTUs are those of StreamStatus.
  void report(std::uint16_t sent_mtu, std::uint16_t peer_mtu);
  /// Tells `sink` what its open gaps and its open episode come to if no packet follows.
  void describe_open(EventSink& sink) const;
  /// Ends whatever is open, and frees all but a summary. It can still take more packets.
  void wind_up();

  /// Fetches the members that every packet touches.
  void prefetch_state() const { prefetch<5 * cache_line>(&requests_); }
  // Once those have arrived, these fetch the rest that such a packet will touch.
  void prefetch_for_request(const OpcodeInfo& info) const;
  void prefetch_for_response(Psn psn) const;
  /// Fetches as much of its history as most streams have.
  void prefetch_history() const {
    prefetch<HistoryBudget::free_entries * sizeof(SentPacket)>(requests_.address_of(0));
    for (std::uint32_t index = 0; index < 4; ++index) prefetch(messages_.address_of(index));
  }
  void check_invariants() const;

 private:
  /// Streams whose ACKs are not in sight remember no more packets or messages than this.
  static constexpr Sequence blind_history = 256;

  FrameLog* notes() const { return shard_.output.notes; }
  StreamPosition position(EventSink& events) const;
  StreamPosition position() const { return position(shard_.output); }
  void describe_unsettled(EventSink& sink) const;
  ReadTracker& reads();
  /// Adds the fates of the READ responses' gaps, and what all the missed packets carried.
  GapFates with_missed_traffic(GapFates of_requests, const GapFates& of_responses) const;
  void count_data_packet(const Packet& packet);
  void count_old(const Packet& packet, const OldPacket& old, Observation& seen);

  // These are in rc_requests.cpp.
  void on_new_request(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] void on_forward_jump(Sequence sequence, const Packet& packet,
                                         Observation& seen);
  [[gnu::noinline]] void on_request_while_recovering(const Packet& packet, const OpcodeInfo& info,
                                                     Observation& seen);
  [[gnu::noinline]] void on_old_request(Sequence sequence, const Packet& packet,
                                        const OpcodeInfo& info, Observation& seen);
  void on_missing_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  void on_resent_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                         const OldPacket& old, Rewind rewind, Observation& seen);
  BlockedPacket blocked_on(Sequence sequence) const;
  Rewind rewind_to(Sequence sequence, const Packet& packet, const OpcodeInfo& info);

  // These are in rc_responses.cpp.
  void on_ack(Sequence sequence, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] void on_nak(Sequence sequence, const Packet& packet, Observation& seen);
  void on_fatal_nak(Sequence sequence, const Packet& packet);
  [[gnu::noinline]] void on_read_response(Sequence sequence, const Packet& packet,
                                          const OpcodeInfo& info, Observation& seen);
  void on_old_read_response(Sequence sequence, const Packet& packet, Observation& seen);
  void fit_read(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  void acknowledge(Sequence end, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  void time_ack(const SentPacket& request, const Packet& packet, Observation& seen);
  [[gnu::noinline]] void link_acknowledged(Sequence end, FrameNumber frame);

  // These are in rc_silence.cpp.
  void describe_backlog(EventSink& sink) const;
  std::uint32_t undelivered_bytes() const;
  /// Takes an old request if it is of another kind than the one that had its PSN.
  bool reuses_psn(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  void check_rnr_wait(Sequence sequence, const Packet& resend) const;
  void note_offence(Offence kind, const Packet& packet, Offences first) const;

  // These are in rc_messages.cpp.
  std::uint32_t span_of(const Packet& request, const OpcodeInfo& info) const {
    return info.verb == Verb::read ? read_span(request.dma_length, mtu_) : 1;
  }
  void assemble(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  /// `completed` is the response that completed it, if one did.
  void release_oldest_message(Moment completed = {});
  [[gnu::noinline]] void note_completion(const PendingMessage& message, Nanos latency);
  [[gnu::noinline]] void deliver(const PendingMessage& message, Moment completed);
  /// `missed` is when its PSN was found missing, if it was.
  [[gnu::noinline]] void note_old_message(Sequence sequence, const Packet& packet,
                                          const OpcodeInfo& info, bool is_resend, Moment missed);

  // With many streams each cache line that a packet touches is a wait for memory, so the members
  // are grouped by who touches them. Their order affects only speed.
  StreamStatus status_;
  StreamWitness witness_;

  // Responses touch these.
  Durations completions_;
  Nanos last_progress_time_ = 0;
  RoundTrip round_trip_;
  std::uint32_t msn_ = 0;
  std::uint32_t largest_answered_ = 0;
  /// Requests with a bad CRC that have been neither resent nor acknowledged.
  std::uint32_t damaged_waiting_ = 0;
  std::uint8_t last_syndrome_ = 0;
  /// Some senders go back on a repeated ACK as they would on a NAK.
  bool ack_repeated_ = false;
  bool refused_ = false;
  bool disconnected_ = false;
  MissedTraffic missed_;

  // Every packet touches these.
  RequestWindow requests_;
  ShardState& shard_;
  MessageAssembler messages_;
  Recovery recovery_;
  Direction& direction_;
  Nanos last_request_time_;
  StreamId id_;
  std::uint32_t mtu_;
  Route route_;
  bool reliable_ : 1;
  bool answered_ : 1 = false;
  bool has_reads_ : 1 = false;
  /// Its latest request was answered, by a response that is ambiguous or cut short.
  bool all_answered_ = false;
  StreamTally counts_;

  // These two are kept only until a response is seen. The first leaves out timeouts.
  Nanos longest_pause_ = 0;
  std::uint64_t read_bytes_asked_ = 0;
  /// Null until a READ is answered or repeated.
  std::unique_ptr<ReadTracker> reads_;
  /// The last of the damaged requests.
  Sequence last_damaged_ = 0;
  std::uint64_t data_packets_reported_ = 0;
  StreamIdentity identity_;
};

inline void RcStream::prefetch_for_request(const OpcodeInfo& info) const {
  prefetch_object(requests_.address_of(requests_.next()));
  prefetch(messages_.address_of(messages_.size() - (info.first ? 0 : 1)));
  // An address, since a branch on the opcode would be mispredicted.
  prefetch(&counts_, info.last ? cache_line : 0);
  if (!answered_) prefetch(&longest_pause_);
  if (recovery_.active()) recovery_.prefetch_episode();
}

inline void RcStream::prefetch_for_response(Psn psn) const {
  prefetch_object(requests_.address_of(requests_.sequence_of(psn)));
  prefetch(messages_.address_of(0));
  prefetch<4 * cache_line>(&completions_);
  prefetch(&direction_.longest_rtt);
  if (recovery_.active()) recovery_.prefetch_episode();
}

}  // namespace rdmascope
