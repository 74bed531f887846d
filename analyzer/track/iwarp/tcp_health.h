#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/iwarp_facts.h"
#include "track/iwarp/recent.h"
#include "track/iwarp/tcp_reassembly.h"
#include "wire/iwarp/tcp.h"

namespace rdmascope {

/// Watches one direction of a connection for resends, late segments and a closed window.
class TcpHealth {
 public:
  struct Verdict {
    std::uint16_t marks = 0;
    /// The frame that a resend or a copy repeats, if it is still remembered.
    FrameNumber original = 0;
  };

  explicit TcpHealth(TcpTrouble& trouble) : trouble_{trouble} {}

  /// Before `reassembly` is given the same piece.
  Verdict on_data(const Packet& packet, const Piece& piece, const TcpReassembly& reassembly);
  /// Any segment of the peer that has the ACK flag. Returns the round trip if it timed one, and
  /// otherwise a negative time.
  Nanos on_ack(const Packet& packet, const TcpReassembly& reassembly);
  void assume_received(std::uint64_t offset) { acknowledged_ = std::max(acknowledged_, offset); }
  /// Bytes that reassembly has stopped waiting for, just before the segment at `next`.
  void on_hole(const Piece& hole, Moment next);
  /// The sender reset the connection, with this as its next byte.
  void on_reset(std::uint64_t offset, Moment moment);
  /// Adds to a copy of the trouble what is still open, as if `end` were the last segment.
  void describe_open(TcpTrouble& trouble, Moment end, const TcpReassembly& reassembly) const;
  /// Starts the trouble and the sums again, after the segment at `last`.
  void start_window(Moment last);
  /// Forgets the latest segments, unless they may yet be resent.
  void shrink() {
    if (acknowledged_ >= highest_) sent_ = {};
  }

  std::uint64_t highest() const { return highest_; }
  /// 0 until the peer has been heard.
  std::uint64_t acknowledged() const { return acknowledged_; }
  std::uint64_t most_in_flight() const { return most_in_flight_; }
  /// With bytes unacknowledged.
  Nanos busy_time() const { return busy_time_; }
  /// The least of the latest times to an ACK, since a receiver may delay any one; 0 for none.
  Nanos round_trip() const { return std::ranges::min(round_trips_); }
  LatencyHistogram take_ack_latency() { return std::exchange(ack_latency_, {}); }

 private:
  struct Sent {
    Moment moment;
    std::uint32_t sequence;
    std::uint16_t length;
    std::uint16_t ip_id;
  };
  /// Waits here for word that it was needless.
  struct Resend {
    Moment moment;
    std::uint64_t begin;
    std::uint64_t end;
    Nanos wait;
    bool original_seen;
    bool after_timeout;
    bool needless;
  };

  Verdict on_new_data(const Packet& packet, const Piece& piece);
  Verdict on_repeat(const Packet& packet, const Piece& piece);
  bool is_late_original(const Packet& packet, const TcpReassembly::Held& overtaker) const;
  void add_resend(const Packet& packet, const Piece& piece, bool original_seen);
  void excuse_resend(std::uint64_t begin, std::uint64_t end);
  static void settle(const Resend& resend, TcpTrouble& trouble);
  void watch_window(const Packet& packet);
  void time_ack(const Packet& packet);

  std::uint64_t highest_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t most_in_flight_ = 0;
  Moment last_ack_;
  Nanos last_sent_ = 0;
  /// Since when the sender has been waiting for progress, less what was already counted as lost.
  Nanos waiting_since_ = 0;
  Nanos busy_time_ = 0;
  Nanos busy_since_ = 0;
  /// One segment at a time is timed, and none that is resent.
  std::uint64_t timed_end_ = 0;
  Nanos timed_since_ = 0;
  /// The latest first.
  std::array<Nanos, 4> round_trips_{};
  Moment window_closed_;
  std::uint32_t duplicate_acks_ = 0;
  std::uint16_t newest_ip_id_ = 0;
  bool ip_ids_vary_ = false;
  Recent<Sent, 64> sent_;
  std::vector<Resend> resends_;
  TcpTrouble& trouble_;
  LatencyHistogram ack_latency_;
};

}  // namespace rdmascope
