// The PSN engine of one connected stream: its requests, and the responses paired with them.
#pragma once

#include <memory>
#include <optional>

#include "base/prefetch.h"
#include "track/rc/history.h"
#include "track/rc/host_pair.h"
#include "track/rc/psn_window.h"
#include "track/rc/recovery.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {

/// How well a response suits a stream.
enum class Fit : std::uint8_t {
  none,
  near,
  /// To a request from before the capture began, if to any of this stream's.
  earlier,
  exact,
};

/// Whether a request belongs to a new connection that reuses the QP number.
enum class Restart : std::uint8_t { no, yes, perhaps };

class alignas(cache_line) StreamTracker {
 public:
  /// `first` is the PSN that the stream starts from.
  StreamTracker(TransportBooks& books, HostLink& link, Stream& stream, Psn first);

  Stream& stream() const { return stream_; }
  StreamId id() const { return id_; }
  bool reliable() const { return reliable_; }
  bool expects(Psn psn) const { return psn == first_ + requests_.next; }
  Psn next_psn() const { return first_ + requests_.next; }
  bool has_outstanding() const { return acked_ < requests_.next; }
  bool awaits(Psn psn) const { return response_packets_ != 0 && sequence_of(psn) >= acked_; }
  /// Whether a response with this PSN could be to this connection at all.
  bool is_near(Psn psn) const {
    const Sequence sequence = sequence_of(psn);
    return sequence >= acked_ - far_jump && sequence <= requests_.next + far_jump;
  }
  Nanos last_time() const { return last_.time; }
  /// Whether the same ACK twice can only be a copy: nothing was resent, and nothing has come since.
  bool acks_once(Psn psn) const { return !recovering_ && sequence_of(psn) + 1 >= requests_.next; }
  bool recovering() const { return recovering_; }
  bool repeats_nak(Psn psn) const { return recovering_ && recovery_->wanted() == sequence_of(psn); }

  /// Fetches what every packet touches. It reads nothing, so `tracker` may be null.
  static void prefetch_state(const StreamTracker* tracker);
  /// Once that has arrived, fetches the rest that this packet will touch.
  void prefetch_history(Psn psn, const OpcodeInfo& info) const;

  void on_request(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  void on_response(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  /// Takes a NAK or the latest ACK that came before pairing, and has been counted already.
  void catch_up(const Packet& response);
  void set_mtu(std::uint32_t mtu) { mtu_ = mtu; }
  void set_disconnected() { ended_ = true; }
  /// The PSN under which pairing lists it.
  Psn anchor() const { return anchor_; }
  void set_anchor(Psn psn) { anchor_ = psn; }

  Fit fit(const Packet& response, const OpcodeInfo& info) const;
  Restart restart_by(const Packet& request, const OpcodeInfo& info) const;
  /// Decides a doubt: whether `response`, to `messages` held requests, is a new connection's.
  bool msn_starts_over(const Packet& response, std::uint32_t messages) const;
  /// Decides it where no response came.
  bool lies_outside(Psn psn) const {
    return sequence_of(psn) < 0 || sequence_of(psn) > requests_.next;
  }
  /// Whether a request with this PSN would go back over earlier ones.
  bool rewinds_at(Psn psn) const { return sequence_of(psn) < std::min(cursor_, requests_.next); }

  /// If a request takes a PSN that the paired responses had used, they are another stream's:
  /// forgets them, and returns true.
  bool disowns_responses(const Packet& request, const OpcodeInfo& info);

  /// For an unpaired stream: responses that may be its own got as far as this.
  void assume_acknowledged(Psn psn, bool all_answered);
  /// Completes the Stream, and files its troubles.
  void close();

 private:
  /// No window and no plausible run of capture drops is as wide as this.
  static constexpr Sequence far_jump = 1 << 18;

  Sequence sequence_of(Psn psn) const { return requests_.next + (psn - next_psn()); }
  Position position() const;
  Recovery& recovery();
  FrameLog* log() const { return books_.log; }

  // Requests
  void on_new_request(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] void on_forward_jump(Sequence sequence, const Packet& packet,
                                         Observation& seen);
  [[gnu::noinline]] void on_old_request(Sequence sequence, const Packet& packet,
                                        const OpcodeInfo& info, Observation& seen);
  void on_resent_request(Sequence sequence, const Packet& packet, const OpcodeInfo& info,
                         const OldPacket& old, Rewind rewind, Observation& seen);
  [[gnu::noinline]] void on_request_while_recovering(const Packet& packet, const OpcodeInfo& info,
                                                     Observation& seen);
  void begin_message(const Packet& packet, const OpcodeInfo& info);
  void end_message(const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] void begin_read(const Packet& packet);
  Rewind rewind_to(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  bool is_timeout(Sequence sequence, Nanos wait, Nanos now) const;
  Stuck stuck_on(Sequence sequence);
  void count_old(const Packet& packet, const OldPacket& old, Observation& seen);
  [[gnu::noinline]] void note_path(const Packet& packet, std::uint8_t& known_ttl);
  std::uint32_t read_span(std::uint32_t length) const;

  // Responses
  void on_ack(Sequence sequence, const Packet& packet, Observation& seen);
  [[gnu::noinline]] void on_nak(Sequence sequence, const Packet& packet, Observation& seen);
  void on_fatal_nak(Sequence sequence, const Packet& packet);
  [[gnu::noinline]] void on_read_response(Sequence sequence, const Packet& packet,
                                          const OpcodeInfo& info, Observation& seen);
  void on_old_read_response(Sequence sequence, const Packet& packet, Observation& seen);
  void fit_read(Sequence sequence, const Packet& packet, const OpcodeInfo& info);
  [[gnu::noinline]] void expect_read_responses(Sequence end, const Packet& packet,
                                               Observation& seen);
  void acknowledge(Sequence end, const Packet& packet, Observation& seen);
  void complete(const Message& message, const Packet& response);
  void time_ack(const Sent& request, const Packet& packet, Observation& seen);
  [[gnu::noinline]] void log_acknowledged(Sequence end, FrameNumber frame);
  PsnWindow& responses();

  // With many connections each cache line costs as much as the logic, so members are ordered by
  // use. First, between the rooms of the lane and of the queue, what every packet touches.
  PsnWindow requests_;
  TransportBooks& books_;
  HostLink& link_;
  Moment last_;
  Sequence acked_ = 0;
  /// Where the replay under way has got to; `next` or more when there is none.
  Sequence cursor_ = 0;
  /// `next` as the latest new request left it. Responses may have moved `next` on since.
  Sequence requested_ = 0;
  Nanos last_request_time_ = 0;
  Nanos last_progress_time_ = 0;
  Nanos idle_ = 0;
  std::uint64_t payload_bytes_ = 0;
  // Counts of frames are as wide as their numbers.
  std::uint32_t data_packets_ = 0;
  std::uint32_t request_packets_ = 0;
  std::uint32_t response_packets_ = 0;
  std::array<std::uint32_t, verb_count> messages_by_verb_{};
  Psn first_;
  Psn anchor_;
  StreamId id_;
  std::uint32_t acked_bytes_ = 0;
  std::uint32_t most_in_flight_ = 0;
  std::uint32_t most_outstanding_ = 0;
  std::uint32_t message_bytes_ = 0;
  std::uint32_t largest_message_ = 0;
  std::uint32_t mtu_ = 0;
  std::uint16_t src_port_;
  std::uint8_t ttl_;
  bool reliable_;
  bool recovering_ = false;
  /// Some senders go back on a repeated ACK as they would on a NAK.
  bool ack_repeated_ = false;
  bool in_message_ = false;
  /// The last READ's span is a guess, for want of the MTU.
  bool span_guessed_ = false;
  /// Some request has had a bad CRC.
  bool sent_damaged_ = false;
  /// The replay under way began after a silence in the middle of a message.
  bool tail_overdue_ = false;
  std::uint8_t response_ttl_ = 0;
  std::uint8_t last_syndrome_ = 0;
  std::unique_ptr<Recovery> recovery_;
  MessageQueue messages_;

  // What setbacks and READs touch.
  Stream& stream_;
  std::unique_ptr<PsnWindow> responses_;
  /// Requests with a bad CRC that have been neither resent nor acknowledged, and the last of them.
  std::uint32_t damaged_waiting_ = 0;
  /// Packets in the replay under way.
  std::uint32_t replayed_ = 0;
  Sequence last_damaged_ = 0;

  // What every response touches.
  Nanos completion_time_ = 0;
  Nanos longest_completion_ = 0;
  /// Smoothed as TCP does; 0 until measured.
  Nanos rtt_ = 0;
  std::uint32_t completions_ = 0;
  std::uint32_t largest_answered_ = 0;
  std::uint32_t msn_ = 0;
  std::uint32_t reads_waiting_ = 0;
  LatencyHistogram ack_latency_;

  /// Responses from here on have been asked for again, and the one due next.
  Sequence reread_from_ = INT64_MAX;
  Sequence reread_next_ = INT64_MAX;
  Sequence reread_end_ = 0;
  FrameNumber reread_frame_ = 0;
  /// They are the end of a READ whose first responses passed, so they too were sent before.
  bool rereads_tail_ = false;
  bool all_answered_ = false;
  /// By a fatal NAK or a disconnection.
  bool ended_ = false;
};

inline void StreamTracker::prefetch_state(const StreamTracker* tracker) {
  prefetch<4 * cache_line>(tracker, PacketRing::room_size);
}

inline void StreamTracker::prefetch_history(Psn psn, const OpcodeInfo& info) const {
  prefetch_object(requests_.slot_of(sequence_of(psn)));
  if (info.role == Role::request) {
    prefetch_object(messages_[messages_.size() - (info.first ? 0 : 1)]);
  } else {
    prefetch(&messages_[0]);
    prefetch_object(messages_[1]);
    prefetch<3 * cache_line>(&completion_time_);
    prefetch(&link_);
  }
  if (recovering_) {
    prefetch(&stream_);
    requests_.prefetch_oddities();
    Recovery::prefetch_episode(recovery_.get());
  }
}

}  // namespace rdmascope
