// The model of a requester that goes back to resend. It follows each stop in a stream's progress
// from its first sign until progress resumes, and only then says what it was.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/events.h"
#include "track/rc/host_pair.h"
#include "track/rc/round_trip.h"

namespace rdmascope {

/// Where a stream stands, and whom to tell when an episode ends.
struct StreamPosition {
  StreamId stream;
  const Direction& direction;
  EventSink& events;
  Moment now;
  /// Everything before this is acknowledged.
  Sequence acked = 0;
  Sequence next = 0;
  std::uint64_t data_packets = 0;
};

/// The packet that a stream cannot get past.
struct BlockedPacket {
  Sequence sequence = 0;
  Psn psn;
  /// When it was last seen or found missing.
  Moment since;
  std::uint32_t size = 0;
  /// What a NAK for it means.
  LossCause if_refused = LossCause::lost_somewhere;
  /// No resend of it can be on its way.
  bool sent_once = false;
};

/// The first packet of a replay.
struct Rewind {
  BlockedPacket blocked;
  /// Since the packet was sent or the last progress, whichever came later.
  Nanos wait = 0;
  bool after_silence = false;
  /// The original is known not to have passed the tap.
  bool original_missing = false;
  /// For a repeated READ that shows a response to be lost.
  std::optional<LossCause> read_loss;
};

/// The resending that is under way.
struct Replay {
  /// The PSN that would continue it. With no replay, that is the next new one.
  Sequence cursor = 0;
  std::uint32_t packets = 0;
  /// It began after a silence in the middle of a message, so the rest of that had been sent too.
  bool tail_overdue = false;
};

class Recovery {
 public:
  /// A sender at its lowest rate may wait about this long between packets.
  static constexpr Nanos slowest_pace = 250 * microsecond;
  /// A round trip on hardware is shorter than this, even through paused queues.
  static constexpr Nanos longest_hardware_trip = 2 * millisecond;

  Replay replay;

  bool active() const { return episode_ != nullptr; }
  /// Whether the stream ever had a resend, a NAK or a late original.
  bool has_begun() const { return past_ != nullptr; }
  bool has_seen_sequence_nak() const { return past_ && past_->naks; }
  /// The PSN that a NAK asked for and that has not been resent since.
  std::optional<Sequence> wanted() const {
    if (!episode_ || !(episode_->nak_pending || episode_->rnr_pending)) return std::nullopt;
    return episode_->blocked.sequence;
  }
  std::optional<Sequence> blocked_at() const {
    if (!episode_ || episode_->recovered) return std::nullopt;
    return episode_->blocked.sequence;
  }
  /// How often the blocked packet has waited for a timer or been turned away, with nothing new sent
  /// since.
  std::uint64_t fruitless_tries() const {
    if (!blocked_at() || episode_->new_since_rewind != 0) return 0;
    return episode_->timeouts.count + episode_->rnr_naks.count;
  }
  /// The RNR NAK that the next resend must wait for, and the wait. A sequence NAK lifts it.
  std::optional<std::pair<Moment, Nanos>> pending_rnr() const {
    if (!episode_ || !episode_->rnr_pending || episode_->nak_pending) return std::nullopt;
    return std::pair{episode_->last_nak, episode_->rnr_wait};
  }
  bool saw_nak() const { return episode_ && episode_->last_nak.frame != 0; }
  /// Whether a timer sent this packet again, `wait` after its original or the last progress and
  /// `quiet` after the latest request. `usual_pause` is the longest that the sender has been seen
  /// to make otherwise, if that is known.
  bool is_timeout(Sequence sequence, Nanos wait, Nanos quiet, Nanos now,
                  const RoundTrip& round_trip, const Direction& direction,
                  Nanos usual_pause = latest_time) const;
  void prefetch_episode() const { prefetch<sizeof(Episode)>(episode_.get()); }

  void on_sequence_nak(const BlockedPacket& blocked, const StreamPosition& position);
  void on_rnr_nak(const BlockedPacket& blocked, Nanos wait, const StreamPosition& position);
  void on_rewind(const Rewind& rewind, const StreamPosition& position);
  void on_resends(std::uint32_t count, bool original_missing, const StreamPosition& position);
  /// `position` is from before the response. `through` is what it acknowledges.
  [[gnu::noinline]] void on_acknowledgement(Sequence through, bool solicited,
                                            const StreamPosition& position);
  void on_read_response(Sequence sequence, Moment now);
  void on_late_original(Sequence sequence, const StreamPosition& position);
  /// A resend that a later one overtook.
  void on_late_resend(Sequence sequence, const StreamPosition& position);
  /// The packets just taken for late originals were the start of a replay.
  void forget_disorder() {
    if (past_) past_->disorder_end = past_->disorder_begin;
  }
  /// A packet that was never sent before.
  void on_new_request(Moment now);
  void on_path_change(std::optional<PathChange> change);

  /// Tells what the open episode comes to if no packet follows, and leaves it open. `answered` says
  /// that the last retry is known to have got through.
  void describe_open(const StreamPosition& position, bool answered) const;
  /// The same, but ends it.
  void close(const StreamPosition& position, bool answered);
  void check_invariants() const;

 private:
  struct Episode {
    BlockedPacket blocked;
    Span span;
    /// Data packets sent up to its start and up to its latest resend.
    PacketRange stream_packets;
    PacketRange host_packets;
    std::optional<LossCause> cause;
    std::optional<PathChange> path_change;

    Moment first_nak;
    Moment last_nak;
    std::uint32_t sequence_naks = 0;
    /// It began with a rewind that an earlier episode's NAKs may have asked for.
    bool follows_nak = false;
    bool nak_pending = false;
    bool rnr_pending = false;
    bool awaits_read_response = false;
    bool recovered = false;
    Sightings rnr_naks;
    Nanos rnr_wait = 0;

    Moment last_rewind;
    std::uint64_t rewinds = 0;
    std::uint64_t resent = 0;
    /// The stream's next PSN at the latest rewind.
    Sequence replay_end = 0;
    std::uint64_t new_since_rewind = 0;
    Moment last_new;

    /// Rewinds that no NAK prompted and a silence preceded.
    Sightings timeouts;
    Nanos shortest_wait = latest_time;
    Nanos longest_wait = 0;
    Nanos time_in_timeouts = 0;
    bool peer_silent = true;
    // These are the evidence on what a timeout was about.
    bool acknowledged_before_resend = false;
    bool original_missing = false;
    bool first_ack_covered_all = false;
    bool first_ack_was_partial = false;
    std::uint32_t acks_since_rewind = 0;
    std::uint32_t duplicate_acks = 0;

    void recover(Moment now) {
      recovered = true;
      span.include(now);
    }
    Nanos last_sign() const { return std::max(last_rewind.time, last_nak.time); }
  };

  /// A loss before the tap that has been told. Its original may yet arrive.
  struct ToldLoss {
    Sequence sequence = 0;
    Moment sign;
    Span span;
    std::uint64_t resent = 0;
    Nanos time_lost = 0;
  };
  /// What sequence NAKs leave behind.
  struct Naks {
    std::vector<ToldLoss> losses;
    /// The stream's next PSN at the latest sequence NAK, its time, and what it was about.
    Sequence horizon = INT64_MIN;
    Nanos time = 0;
    LossCause cause = LossCause::lost_somewhere;
  };
  /// What episodes and disorder leave behind. Most streams have neither, and so lack this.
  struct Past {
    std::optional<Naks> naks;
    /// Time lost up to here has been counted, and must not be again.
    Nanos counted_until = 0;
    /// The receiver discarded what overtook a late original, so NAKs in this range are its doing.
    Sequence disorder_begin = 0;
    Sequence disorder_end = 0;
  };

  Past& begin();
  Episode& episode_for(const BlockedPacket& blocked, const StreamPosition& position);
  bool follows_disorder(Sequence sequence) const {
    return sequence >= past_->disorder_begin && sequence < past_->disorder_end;
  }
  void note_disorder(Sequence sequence, const StreamPosition& position);
  void take_back_loss(Sequence sequence, const StreamPosition& position);
  static bool is_too_quick_for_resend(const Episode& episode, const StreamPosition& position);
  void conclude(const StreamPosition& position);
  void end_episode();
  // These are in loss_verdict.cpp.
  LossEpisode verdict_on(const Episode& episode, const StreamPosition& position) const;
  static bool retried_in_vain(const Episode& episode, const Direction& direction);
  static std::optional<LossCause> timeout_cause(const Episode& episode, const Direction& direction);
  static Stall stall_of(const Episode& episode, const StreamPosition& position);

  std::unique_ptr<Episode> episode_;
  std::unique_ptr<Past> past_;
};

}  // namespace rdmascope
