#include "track/rc/recovery.h"

#include <algorithm>
#include <cstdlib>

#include "base/invariant.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {

bool Recovery::is_timeout(Sequence sequence, Nanos wait, Nanos quiet, Nanos now,
                          const RoundTrip& round_trip, const Direction& direction,
                          Nanos usual_pause) const {
  constexpr Nanos shortest = 50 * microsecond;
  // This serves where the round trip is unknown, or the tap sees only its short half.
  constexpr Nanos likely = 500 * microsecond;
  // This is longer than any round trip, emulated ones included.
  constexpr Nanos certain = 30 * millisecond;
  const Nanos few_trips = round_trip.times(4);
  if (const std::optional<Sequence> asked = wanted()) {
    if (episode_->rnr_pending) return false;
    const Nanos patience = std::clamp(round_trip.times(100), likely, std::max(certain, few_trips));
    // A selective sender resends a packet once, however many NAKs name it, and then needs its
    // timer.
    const bool ignores_naks = episode_->sequence_naks > 2 && round_trip.known();
    const Nanos enough = sequence < *asked    ? std::max(shortest, few_trips)
                         : ignores_naks       ? std::max(slowest_pace, few_trips / 2)
                         : round_trip.known() ? patience
                                              : certain;
    return std::min(quiet, now - episode_->last_nak.time) >= enough;
  }
  const bool still_blocked = blocked_at() == sequence;
  if (round_trip.known()) {
    // Beside the receiver a round trip looks short, so ask for a pause in the requests too.
    return wait >= std::max(certain, few_trips / 2) ||
           (wait >= std::max(shortest, few_trips) && quiet >= wait / 4 &&
            (quiet >= likely || wait >= round_trip.times(100) || (still_blocked && !saw_nak())));
  }
  const bool nak_would_show = direction.last_answer().frame != 0 || still_blocked;
  if (wait >= certain) return true;
  // Only a timer repeats a stream's very first packets at a steady beat, with nothing new between.
  // The capture may miss the first packet of any one retry.
  if (const std::optional<Sequence> blocked = blocked_at();
      blocked && std::min(sequence, *blocked) <= 0 && !saw_nak() &&
      episode_->new_since_rewind == 0) {
    const Nanos beat = std::min(wait, now - episode_->last_rewind.time);
    if (quiet >= beat / 2 && std::abs(beat - episode_->longest_wait) < beat / 8)
      return beat >= timeout_of_exponent(1) - microsecond;
  }
  if (quiet < wait / 2) return false;
  return (nak_would_show && wait >= longest_hardware_trip) ||
         (wait >= slowest_pace && quiet / 4 > usual_pause);
}

Recovery::Past& Recovery::begin() {
  if (!past_) past_ = std::make_unique<Past>();
  return *past_;
}

Recovery::Episode& Recovery::episode_for(const BlockedPacket& blocked,
                                         const StreamPosition& position) {
  const std::optional<Naks>& naks = begin().naks;
  if (episode_ && blocked_at() != blocked.sequence) {
    // Being blocked somewhere else shows that the stream got past the last place.
    if (!episode_->recovered) episode_->recover(episode_->last_rewind);
    conclude(position);
  }
  if (!episode_) {
    episode_ = std::make_unique<Episode>();
    episode_->blocked = blocked;
    episode_->follows_nak =
        naks && (blocked.sequence < naks->horizon || position.now.time - naks->time < slowest_pace);
    episode_->stream_packets = {position.data_packets, position.data_packets};
    episode_->host_packets = {position.direction.data_packets, position.direction.data_packets};
    episode_->replay_end = position.next;
    if (blocked.since.frame == 0) episode_->blocked.since = position.now;
    episode_->span.include(episode_->blocked.since);
  }
  episode_->span.include(position.now);
  return *episode_;
}

void Recovery::on_sequence_nak(const BlockedPacket& blocked, const StreamPosition& position) {
  Episode& episode = episode_for(blocked, position);
  episode.nak_pending = true;
  episode.last_nak = position.now;
  ++episode.sequence_naks;
  Naks& naks = past_->naks ? *past_->naks : past_->naks.emplace(Naks{});
  naks.horizon = position.next;
  naks.time = position.now.time;
  if (episode.cause) return;
  episode.first_nak = position.now;
  const bool after_disorder =
      follows_disorder(blocked.sequence) && blocked.if_refused == LossCause::lost_after_tap;
  episode.cause = after_disorder ? LossCause::reordered : blocked.if_refused;
}

void Recovery::on_rnr_nak(const BlockedPacket& blocked, Nanos wait,
                          const StreamPosition& position) {
  // A loss that this very packet had suffered is over, since it has now arrived.
  if (blocked_at() == blocked.sequence && !episode_->rnr_naks && episode_->rewinds != 0)
    episode_->recover(position.now);
  Episode& episode = episode_for(blocked, position);
  episode.rnr_pending = true;
  episode.last_nak = position.now;
  episode.rnr_naks.add(position.now);
  episode.rnr_wait = wait;
}

void Recovery::on_rewind(const Rewind& rewind, const StreamPosition& position) {
  // A requester that missed a NAK or an ACK goes back further than the receiver needs; and a replay
  // seems to start further on if its first packets are lost before the tap, or missed.
  const std::optional<Sequence> blocked = blocked_at();
  const bool never_answered =
      blocked && *blocked <= 0 && position.direction.last_answer().frame == 0;
  const bool only_retries = blocked && (episode_->timeouts.count >= 2 || never_answered) &&
                            rewind.after_silence && episode_->new_since_rewind == 0;
  // ACKs that pass the tap and never reach the sender move nothing.
  const bool unheard = only_retries && episode_->acknowledged_before_resend;
  const bool same_episode = blocked && !rewind.read_loss &&
                            (rewind.blocked.sequence <= *blocked || unheard ||
                             ((saw_nak() || only_retries) && position.acked <= *blocked));
  Episode& episode = episode_for(same_episode ? episode_->blocked : rewind.blocked, position);
  if (rewind.read_loss && !episode.cause) {
    episode.cause = rewind.read_loss;
    episode.first_nak = position.now;
    episode.awaits_read_response = true;
  }
  // The timer started again with the last rewind, even if this packet was missing from it.
  const Nanos wait = episode.rewinds == 0
                         ? rewind.wait
                         : std::min(rewind.wait, position.now.time - episode.last_rewind.time);
  if (rewind.after_silence) {
    // The same wait again shows that the first rewind was the timer's too.
    if (episode.rewinds == 1 && !episode.timeouts && !episode.cause && !saw_nak() &&
        std::abs(wait - episode.longest_wait) < wait / 8) {
      episode.timeouts.add(episode.last_rewind);
      episode.time_in_timeouts = episode.longest_wait;
    }
    // The wait before a rewind that a NAK asked for says nothing of the timer.
    if (!episode.timeouts) episode.shortest_wait = episode.longest_wait = wait;
    episode.timeouts.add(position.now);
    episode.shortest_wait = std::min(episode.shortest_wait, wait);
    episode.longest_wait = std::max(episode.longest_wait, wait);
    add_time(episode.time_in_timeouts, wait);
    episode.peer_silent &= position.direction.last_answer().time < position.now.time - wait / 2;
  } else if (!episode.timeouts) {
    episode.shortest_wait = episode.longest_wait = std::max<Nanos>(wait, 0);
  }
  if (episode.rewinds++ == 0) episode.acknowledged_before_resend = position.acked >= position.next;
  episode.original_missing |= rewind.original_missing;
  episode.nak_pending = episode.rnr_pending = false;
  episode.last_rewind = position.now;
  episode.replay_end = position.next;
  episode.acks_since_rewind = episode.duplicate_acks = 0;
  episode.new_since_rewind = 0;
}

void Recovery::on_resends(std::uint32_t count, bool original_missing,
                          const StreamPosition& position) {
  begin();
  if (!episode_) return;
  episode_->resent += count;
  episode_->original_missing |= original_missing;
  episode_->span.include(position.now);
  episode_->stream_packets.after = position.data_packets;
  episode_->host_packets.after = position.direction.data_packets;
}

/// A resend must pass the tap after the NAK does, and its ACK then takes a round trip. An ACK that
/// comes sooner is for the original, which was only late.
bool Recovery::is_too_quick_for_resend(const Episode& episode, const StreamPosition& position) {
  // The shortest round trip so far may have been through a queue that has drained since.
  constexpr Nanos empty_network = 10 * microsecond;
  const Nanos trip = position.direction.shortest_rtt;
  if (episode.recovered || episode.sequence_naks == 0 || episode.rnr_naks ||
      !episode.blocked.sent_once || episode.cause == LossCause::corrupted || trip == latest_time) {
    return false;
  }
  const Nanos elapsed = position.now.time - episode.first_nak.time;
  return elapsed >= 0 &&
         elapsed < (episode.rewinds != 0 ? std::min(trip, empty_network) : trip) / 2;
}

void Recovery::on_acknowledgement(Sequence through, bool solicited,
                                  const StreamPosition& position) {
  if (!episode_) return;
  Episode& episode = *episode_;
  const bool progress = through > position.acked;
  if (episode.rewinds != 0) {
    if (episode.acks_since_rewind++ == 0) {
      episode.first_ack_covered_all = through >= episode.replay_end;
      episode.first_ack_was_partial = !episode.first_ack_covered_all && (!solicited || !progress);
    }
    episode.duplicate_acks += progress ? 0 : 1;
  }
  if (!progress) return;
  if (through > episode.blocked.sequence && is_too_quick_for_resend(episode, position))
    episode.cause = LossCause::reordered;
  // The ACKs that the resends draw tell what was lost, so the episode outlives its recovery.
  if (through > episode.replay_end || (episode.recovered && position.acked >= episode.replay_end)) {
    if (!episode.recovered)
      episode.recover(episode.acknowledged_before_resend ? episode.last_rewind : position.now);
    conclude(position);
  } else if (through > episode.blocked.sequence && !episode.recovered &&
             !episode.awaits_read_response) {
    episode.recover(position.now);
  }
}

void Recovery::on_read_response(Sequence sequence, Moment now) {
  if (blocked_at() == sequence && episode_->awaits_read_response) episode_->recover(now);
}

void Recovery::note_disorder(Sequence sequence, const StreamPosition& position) {
  Past& past = begin();
  past.disorder_begin =
      sequence < past.disorder_end ? std::min(past.disorder_begin, sequence) : sequence;
  past.disorder_end = position.next;
}

void Recovery::on_late_resend(Sequence sequence, const StreamPosition& position) {
  note_disorder(sequence, position);
  take_back_loss(sequence, position);
  if (wanted() == sequence && !episode_->rnr_naks && episode_->rewinds == 0)
    episode_->cause = LossCause::reordered;
}

void Recovery::take_back_loss(Sequence sequence, const StreamPosition& position) {
  if (!has_seen_sequence_nak()) return;
  std::erase_if(past_->naks->losses, [&](const ToldLoss& loss) {
    if (loss.sequence != sequence) return false;
    LossTally late{.resent_packets = loss.resent, .time_lost = loss.time_lost};
    late.events.add(loss.sign);
    late.events.span.include(loss.span);
    late.episodes.add(late.events.span);
    position.events.on_event(GapsResolved{.stream = position.stream, .only_late = late});
    past_->naks->cause = LossCause::reordered;
    return true;
  });
}

void Recovery::on_late_original(Sequence sequence, const StreamPosition& position) {
  note_disorder(sequence, position);
  take_back_loss(sequence, position);
  if (episode_ && episode_->blocked.sequence == sequence && episode_->cause &&
      !episode_->rnr_naks) {
    episode_->cause = LossCause::reordered;
    episode_->span.include(position.now);
  }
}

void Recovery::on_new_request(Moment now) {
  if (!episode_) return;
  ++episode_->new_since_rewind;
  episode_->last_new = now;
}

void Recovery::on_path_change(std::optional<PathChange> change) {
  if (change && episode_ && episode_->timeouts) episode_->path_change = change;
}

void Recovery::conclude(const StreamPosition& position) {
  constexpr std::size_t most_remembered = 32;
  const LossEpisode verdict = verdict_on(*episode_, position);
  position.events.on_event(verdict);
  if (episode_->sequence_naks != 0 && !episode_->rnr_naks) {
    const auto& [cause, tally] = verdict.causes.front();
    past_->naks->cause = cause;
    std::vector<ToldLoss>& losses = past_->naks->losses;
    if (cause == LossCause::lost_before_tap) {
      if (losses.size() == most_remembered) losses.erase(losses.begin());
      losses.push_back({episode_->blocked.sequence, episode_->first_nak, episode_->span,
                        tally.resent_packets, tally.time_lost});
    }
  }
  end_episode();
}

void Recovery::end_episode() {
  past_->counted_until = std::max(past_->counted_until, episode_->last_sign());
  episode_.reset();
}

void Recovery::describe_open(const StreamPosition& position, bool answered) const {
  if (!episode_) return;
  Episode episode = *episode_;
  // A sender that moves on must have had its ACKs, even if they are out of sight.
  const bool moved_on =
      static_cast<Sequence>(episode.new_since_rewind) >
          episode.replay_end - episode.blocked.sequence ||
      (episode.last_new.time - episode.last_rewind.time) / 2 > episode.longest_wait;
  if (!episode.recovered && (answered || moved_on)) episode.recover(episode.last_rewind);
  position.events.on_event(verdict_on(episode, position));
}

void Recovery::close(const StreamPosition& position, bool answered) {
  describe_open(position, answered);
  if (episode_) end_episode();
  if (past_) past_->naks.reset();
}

void Recovery::check_invariants() const {
  if (!episode_) return;
  const Episode& episode = *episode_;
  invariant(has_begun() && !episode.span.empty(), "an episode has a start");
  invariant(episode.rewinds != 0 || episode.last_nak.frame != 0,
            "a NAK or a rewind opens an episode");
  invariant(!wanted() || saw_nak(), "only a NAK asks for a PSN");
  invariant(episode.timeouts.count <= episode.rewinds, "each timeout is a rewind");
  invariant(!episode.awaits_read_response || episode.cause, "a lost response is a cause");
  invariant(episode.stream_packets.before <= episode.stream_packets.after, "counts only grow");
}

}  // namespace rdmascope
