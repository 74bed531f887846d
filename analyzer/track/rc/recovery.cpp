#include "track/rc/recovery.h"

#include <algorithm>

namespace rdmascope {
namespace {

/// Single retries matter only as signs of an outage across streams.
constexpr std::size_t most_single_retry_stalls = 4'096;

Sightings one(Moment moment) {
  Sightings sightings;
  sightings.add(moment);
  return sightings;
}

}  // namespace

void LossTally::add(const LossTally& other) {
  events.add(other.events);
  resent_packets += other.resent_packets;
  add_time(time_lost, other.time_lost);
  shortest_wait = std::min(shortest_wait, other.shortest_wait);
  longest_wait = std::max(longest_wait, other.longest_wait);
}

Recovery::Recovery(TransportBooks& books, HostLink& link, Stream& stream)
    : books_{books}, link_{link}, stream_{stream} {
  trouble_.stream = stream.id;
}

std::optional<Sequence> Recovery::wanted() const {
  if (!episode_ || !(episode_->nak_pending || episode_->rnr_pending)) return std::nullopt;
  return episode_->stuck.sequence;
}

Recovery::Episode& Recovery::episode_for(const Stuck& stuck, const Position& position) {
  if (episode_ && !stuck_on(stuck.sequence)) {
    // Being stuck somewhere else shows that the stream got past the last place.
    if (!episode_->recovered) recover(episode_->last_rewind);
    conclude();
  }
  if (!episode_) {
    Episode& episode = episode_.emplace(Episode{});
    episode.stuck = stuck;
    episode.start = position;
    episode.link_packets_before = episode.link_packets_after = link_.data_packets;
    episode.data_packets_after = position.data_packets;
    episode.replay_end = position.next;
    if (stuck.since.frame == 0) episode.stuck.since = position.now;
    episode.span.include(episode.stuck.since);
  }
  episode_->span.include(position.now);
  return *episode_;
}

void Recovery::on_sequence_nak(const Stuck& stuck, const Position& position) {
  Episode& episode = episode_for(stuck, position);
  episode.nak_pending = true;
  episode.last_nak = position.now;
  if (episode.cause) return;
  episode.first_nak = position.now;
  const bool after_disorder =
      follows_disorder(stuck.sequence) && stuck.if_refused == LossCause::lost_after_tap;
  episode.cause = after_disorder ? LossCause::reordered : stuck.if_refused;
}

void Recovery::on_rnr_nak(const Stuck& stuck, Nanos wait, const Position& position) {
  // A loss that this very packet had suffered is over, since it has now arrived.
  if (stuck_on(stuck.sequence) && !episode_->rnr_naks && episode_->rewinds != 0)
    recover(position.now);
  Episode& episode = episode_for(stuck, position);
  episode.rnr_pending = true;
  episode.last_nak = position.now;
  episode.rnr_naks.add(position.now);
  episode.rnr_wait = wait;
}

void Recovery::on_rewind(const Rewind& rewind, const Position& position) {
  // A requester that missed a NAK or an ACK goes back further than the receiver needs; and a replay
  // seems to start further on if its first packets are lost before the tap.
  const std::optional<Sequence> stuck = stuck_at();
  const bool same_setback =
      stuck && !rewind.read_loss &&
      (rewind.stuck.sequence <= *stuck || (saw_nak() && position.acked <= *stuck));
  Episode& episode = episode_for(same_setback ? episode_->stuck : rewind.stuck, position);
  if (rewind.read_loss && !episode.cause) {
    episode.cause = rewind.read_loss;
    episode.first_nak = position.now;
    episode.awaits_read_response = true;
  }
  if (rewind.after_silence) {
    episode.timeouts.add(position.now);
    episode.shortest_wait = std::min(episode.shortest_wait, rewind.wait);
    episode.longest_wait = std::max(episode.longest_wait, rewind.wait);
    add_time(episode.time_in_timeouts, rewind.wait);
    episode.peer_silent &= link_.last_answer().time < position.now.time - rewind.wait / 2;
  } else if (!episode.timeouts) {
    episode.shortest_wait = episode.longest_wait = std::max<Nanos>(rewind.wait, 0);
  }
  if (episode.rewinds++ == 0) episode.acknowledged_before_resend = position.acked >= position.next;
  episode.original_missing |= rewind.original_missing;
  episode.nak_pending = episode.rnr_pending = false;
  episode.last_rewind = position.now;
  episode.replay_end = position.next;
  episode.acks_since_rewind = episode.duplicate_acks = 0;
  episode.new_since_rewind = 0;
}

void Recovery::on_resends(std::uint32_t count, bool original_missing, const Position& position) {
  if (!episode_) return;
  episode_->resent += count;
  episode_->original_missing |= original_missing;
  episode_->span.include(position.now);
  episode_->data_packets_after = position.data_packets;
  episode_->link_packets_after = link_.data_packets;
}

void Recovery::on_acknowledgement(Sequence through, bool solicited, const Position& position) {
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
  // The ACKs that the resends draw tell what was lost, so the episode outlives its recovery.
  if (through > episode.replay_end || (episode.recovered && position.acked >= episode.replay_end)) {
    if (episode.awaits_read_response && !episode.recovered && through <= episode.replay_end) return;
    if (!episode.recovered)
      recover(episode.acknowledged_before_resend ? episode.last_rewind : position.now);
    conclude();
  } else if (through > episode.stuck.sequence && !episode.recovered &&
             !episode.awaits_read_response) {
    recover(position.now);
  }
}

void Recovery::on_read_response(Sequence sequence, const Position& position) {
  if (stuck_on(sequence) && episode_->awaits_read_response) recover(position.now);
}

void Recovery::on_late_original(Sequence sequence, const Position& position) {
  disorder_begin_ = sequence;
  disorder_end_ = position.next;
  if (episode_ && episode_->stuck.sequence == sequence && episode_->cause && !episode_->rnr_naks) {
    episode_->cause = LossCause::reordered;
    episode_->span.include(position.now);
  }
}

void Recovery::on_new_request(Moment now) {
  ++episode_->new_since_rewind;
  episode_->last_new = now;
}

void Recovery::note_path_change(std::string change) {
  if (episode_ && episode_->timeouts) episode_->path_change = std::move(change);
}

void Recovery::recover(Moment now) {
  episode_->recovered = true;
  episode_->recovered_at = now;
  episode_->span.include(now);
}

std::optional<LossCause> Recovery::timeout_cause() const {
  const Episode& episode = *episode_;
  const bool arrived = !episode.cause && !episode.original_missing &&
                       (episode.acknowledged_before_resend ||
                        (episode.first_ack_covered_all && episode.duplicate_acks != 0) ||
                        (episode.duplicate_acks >= episode.resent && episode.resent != 0));
  if (arrived) {
    // An ACK for each resend and one more is the original's, which was only slow.
    const bool ack_came =
        !episode.acknowledged_before_resend && episode.duplicate_acks >= episode.resent;
    // A tap sees the part of the round trip that lies on its far side; the two directions make it
    // whole.
    const Nanos round_trip = link_.longest_rtt / 2 + link_.reverse->longest_rtt / 2;
    const bool hasty = !episode.timeouts || episode.longest_wait / 4 < round_trip;
    return ack_came || hasty ? LossCause::timeout_nothing_lost : LossCause::timeout_ack_lost;
  }
  if (!episode.timeouts) return std::nullopt;
  const bool data_lost = episode.cause || episode.original_missing || episode.first_ack_was_partial;
  return data_lost ? LossCause::timeout_data_lost : LossCause::timeout_unexplained;
}

void Recovery::tally(LossCause setback, const Sightings& events, std::uint64_t resent,
                     Nanos time_lost) {
  const Episode& episode = *episode_;
  LossTally entry{events, resent, time_lost, episode.shortest_wait, episode.longest_wait};
  if (setback == LossCause::receiver_not_ready)
    entry.shortest_wait = entry.longest_wait = episode.rnr_wait;
  entry.events.span.include(episode.span);
  trouble_.setbacks[setback].add(entry);
  TimeSpent& spent = stream_.time_spent;
  add_time(setback == LossCause::receiver_not_ready  ? spent.rnr_wait
           : setback >= LossCause::timeout_data_lost ? spent.timeout
                                                     : spent.nak_recovery,
           time_lost);
}

void Recovery::conclude() {
  Episode& episode = *episode_;
  const Nanos until = std::max(episode.last_rewind.time, episode.last_nak.time);
  const Nanos lost = std::max<Nanos>(until - std::max(episode.stuck.since.time, counted_until_), 0);
  const Nanos in_timeouts = std::min(episode.time_in_timeouts, lost);
  counted_until_ = std::max(counted_until_, until);

  if (episode.rnr_naks) {
    tally(LossCause::receiver_not_ready, episode.rnr_naks, episode.resent, lost - in_timeouts);
    if (episode.timeouts) tally(LossCause::timeout_unexplained, episode.timeouts, 0, in_timeouts);
  } else if (const std::optional<LossCause> timeout = timeout_cause()) {
    if (episode.cause) {
      tally(*episode.cause, one(episode.first_nak), episode.resent, lost - in_timeouts);
    } else if (timeout == LossCause::timeout_data_lost) {
      tally(episode.original_missing ? LossCause::lost_before_tap : LossCause::lost_after_tap,
            one(episode.timeouts.span.first), episode.resent, 0);
    }
    tally(*timeout, episode.timeouts ? episode.timeouts : one(episode.last_rewind), episode.resent,
          episode.cause ? in_timeouts : lost);
  } else {
    const LossCause unprompted = episode.original_missing ? LossCause::lost_before_tap
                                 : follows_disorder(episode.stuck.sequence)
                                     ? LossCause::reordered
                                     : LossCause::lost_somewhere;
    tally(episode.cause.value_or(unprompted),
          one(episode.cause ? episode.first_nak : episode.last_rewind), episode.resent, lost);
  }

  const std::uint64_t retries = episode.timeouts.count;
  const bool stalled = retries >= 2 && (!episode.cause || !episode.recovered || retries >= 3);
  if (stalled || (retries == 1 && episode.peer_silent && !episode.cause && link_.streams >= 3))
    record_stall();
  if (!stalled && !episode.rnr_naks && episode.rewinds != 0) record_replays();
  episode_.reset();
}

void Recovery::record_stall() {
  const Episode& episode = *episode_;
  std::vector<Stall>& stalls = books_.facts.stalls;
  if (episode.timeouts.count == 1) {
    if (books_.single_retry_stalls == most_single_retry_stalls) return;
    ++books_.single_retry_stalls;
  } else if (stalls.size() - books_.single_retry_stalls >= stall_limit.value) {
    books_.ledger.reached(stall_limit, episode.last_rewind);
    return;
  }
  stalls.push_back({
      .stream = stream_.id,
      .span = episode.span,
      .psn = episode.stuck.psn.value(),
      .retries = episode.timeouts,
      .interval = episode.time_in_timeouts / static_cast<Nanos>(episode.timeouts.count),
      .resent_packets = episode.resent,
      .packets_waiting = static_cast<std::uint64_t>(
          std::max<Sequence>(episode.replay_end - episode.stuck.sequence, 1)),
      .recovered = episode.recovered,
      .answered_before = episode.stuck.sequence > 0,
      .answers_pass_tap = episode.acknowledged_before_resend,
      .peer_silent = episode.peer_silent,
      .stuck_size = episode.stuck.size,
      .largest_answered = link_.largest_answered,
      .path_change = episode.path_change,
  });
}

void Recovery::record_replays() {
  const Episode& episode = *episode_;
  // The packets that a replay repeats were sent before the episode showed itself.
  const auto since = [&](std::uint64_t count) {
    return count - std::min(count, episode.resent / episode.rewinds);
  };
  bursts_.add(episode.span, episode.rewinds, episode.resent, since(episode.start.data_packets),
              episode.data_packets_after);
  link_.troubled().bursts.add(episode.span, episode.rewinds, episode.resent,
                              since(episode.link_packets_before), episode.link_packets_after);
  trouble_.rewinds.add(episode.last_rewind);
  trouble_.replays.span.include(episode.span);
  trouble_.replays.rewinds += episode.rewinds;
  trouble_.replays.resent_packets += episode.resent;
}

Trouble Recovery::close(const Position& position, bool answered) {
  if (episode_) {
    const Episode& episode = *episode_;
    // Where ACKs are out of sight, a sender that moves on must have had them.
    const Sequence waiting = episode.replay_end - episode.stuck.sequence;
    const bool moved_on =
        static_cast<Sequence>(episode.new_since_rewind) > waiting ||
        (episode.last_new.time - episode.last_rewind.time) / 2 > episode.longest_wait;
    const bool blind = stream_.response_packets == 0 || episode.acknowledged_before_resend;
    if (!episode.recovered && (answered || (blind && moved_on))) recover(episode.last_rewind);
    conclude();
  }
  trouble_.worst_burst = bursts_.worst();
  trouble_.replays.packets = position.data_packets;
  return std::move(trouble_);
}

}  // namespace rdmascope
