// Follows each of a stream's setbacks from its first sign until progress resumes, and only then
// says what it was.
#pragma once

#include <optional>

#include "base/prefetch.h"
#include "model/transport_facts.h"
#include "track/rc/host_pair.h"

namespace rdmascope {

/// Where a stream stands.
struct Position {
  Moment now;
  /// Everything before this is acknowledged.
  Sequence acked = 0;
  Sequence next = 0;
  std::uint64_t data_packets = 0;
};

/// The packet that a stream is stuck on.
struct Stuck {
  Sequence sequence = 0;
  Psn psn;
  /// When it was last seen or found missing.
  Moment since;
  std::uint32_t size = 0;
  /// What a NAK for it means.
  LossCause if_refused = LossCause::lost_somewhere;
};

struct Rewind {
  Stuck stuck;
  /// Since the packet was sent or the last progress, whichever came later.
  Nanos wait = 0;
  bool after_silence = false;
  /// The original is known not to have passed the tap.
  bool original_missing = false;
  /// For a repeated READ that follows no silence.
  std::optional<LossCause> read_loss;
};

class Recovery {
 public:
  Recovery(TransportBooks& books, HostLink& link, Stream& stream);

  static void prefetch_episode(const Recovery* recovery) { prefetch<7 * cache_line>(recovery); }

  bool active() const { return episode_.has_value(); }
  /// The PSN that a NAK asked for and that has not been resent since.
  std::optional<Sequence> wanted() const;
  /// Where the stream is stuck, if it is.
  std::optional<Sequence> stuck_at() const {
    return episode_ && !episode_->recovered ? std::optional{episode_->stuck.sequence}
                                            : std::nullopt;
  }
  bool saw_nak() const { return episode_ && episode_->last_nak.frame != 0; }
  /// Since that NAK.
  Nanos waited(Nanos now) const { return now - episode_->last_nak.time; }
  bool waits_out_rnr() const { return episode_ && episode_->rnr_pending; }
  bool stuck_on(Sequence sequence) const { return stuck_at() == sequence; }

  void on_sequence_nak(const Stuck& stuck, const Position& position);
  void on_rnr_nak(const Stuck& stuck, Nanos wait, const Position& position);
  void on_rewind(const Rewind& rewind, const Position& position);
  void on_resends(std::uint32_t count, bool original_missing, const Position& position);
  /// `position` is from before the response. `through` is what it acknowledges.
  [[gnu::noinline]] void on_acknowledgement(Sequence through, bool solicited,
                                            const Position& position);
  void on_read_response(Sequence sequence, const Position& position);
  void on_late_original(Sequence sequence, const Position& position);
  /// A packet that was never sent before.
  void on_new_request(Moment now);
  void note_path_change(std::string change);

  /// `answered` says that the last retry is known to have got through.
  Trouble close(const Position& position, bool answered);

 private:
  struct Episode {
    Stuck stuck;
    Position start;
    std::uint64_t link_packets_before = 0;
    Span span;
    Moment first_nak;
    Moment last_nak;
    Moment last_rewind;
    std::optional<LossCause> cause;
    Sightings rnr_naks;
    Nanos rnr_wait = 0;
    /// Rewinds that no NAK prompted and a silence preceded.
    Sightings timeouts;
    Nanos shortest_wait = latest_time;
    Nanos longest_wait = 0;
    Nanos time_in_timeouts = 0;
    std::uint64_t rewinds = 0;
    std::uint64_t resent = 0;
    std::uint64_t data_packets_after = 0;
    std::uint64_t link_packets_after = 0;
    /// `next` at the latest rewind.
    Sequence replay_end = 0;
    std::uint64_t new_since_rewind = 0;
    Moment last_new;
    Moment recovered_at;
    std::string path_change;
    bool nak_pending = false;
    bool rnr_pending = false;
    bool awaits_read_response = false;
    bool peer_silent = true;
    bool recovered = false;
    /// Evidence on what a timeout was about.
    bool acknowledged_before_resend = false;
    bool original_missing = false;
    bool first_ack_covered_all = false;
    bool first_ack_was_partial = false;
    std::uint32_t acks_since_rewind = 0;
    std::uint32_t duplicate_acks = 0;
  };

  Episode& episode_for(const Stuck& stuck, const Position& position);
  bool follows_disorder(Sequence sequence) const {
    return sequence >= disorder_begin_ && sequence < disorder_end_;
  }
  void recover(Moment now);
  void conclude();
  std::optional<LossCause> timeout_cause() const;
  void tally(LossCause setback, const Sightings& events, std::uint64_t resent, Nanos time_lost);
  void record_stall();
  void record_replays();

  TransportBooks& books_;
  HostLink& link_;
  Stream& stream_;
  std::optional<Episode> episode_;
  Trouble trouble_;
  BurstFinder bursts_;
  /// Time lost is never counted twice.
  Nanos counted_until_ = 0;
  /// The receiver discarded what overtook a late original, so NAKs in this range are its doing.
  Sequence disorder_begin_ = 0;
  Sequence disorder_end_ = 0;
};

}  // namespace rdmascope
