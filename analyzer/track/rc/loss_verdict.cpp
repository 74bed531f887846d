// Recovery: what an episode was, once it is over.
#include <algorithm>

#include "track/rc/recovery.h"

namespace rdmascope {
namespace {

Sightings one_sighting(Moment moment) {
  Sightings sightings;
  sightings.add(moment);
  return sightings;
}

}  // namespace

bool Recovery::retried_in_vain(const Episode& episode, const Direction& direction) {
  const bool fell_silent = episode.peer_silent && direction.last_answer().frame != 0;
  return episode.timeouts.count >= (!episode.recovered && fell_silent ? 1 : 2);
}

std::optional<LossCause> Recovery::timeout_cause(const Episode& episode,
                                                 const Direction& direction) {
  const bool arrived = !episode.cause && !episode.original_missing &&
                       (episode.acknowledged_before_resend ||
                        (episode.first_ack_covered_all && episode.duplicate_acks != 0) ||
                        (episode.duplicate_acks >= episode.resent && episode.resent != 0));
  if (arrived) {
    // An ACK for each resend and one more is the original's, which was only slow.
    // So is one that ends a replay part-way, when the resends have drawn none.
    const bool broken_off =
        episode.duplicate_acks == 0 && episode.new_since_rewind != 0 &&
        static_cast<Sequence>(episode.resent) < episode.replay_end - episode.blocked.sequence;
    const bool ack_came =
        episode.acknowledged_before_resend ? broken_off : episode.duplicate_acks >= episode.resent;
    // A tap sees the part of the round trip that lies on its far side; the two directions make it
    // whole.
    const Nanos round_trip = direction.longest_rtt / 2 + direction.reverse->longest_rtt / 2;
    const bool hasty = !episode.timeouts || episode.longest_wait / 4 < round_trip;
    return ack_came || hasty ? LossCause::timeout_nothing_lost : LossCause::timeout_ack_lost;
  }
  if (!episode.timeouts) return std::nullopt;
  // Where the retries pass the tap in vain too, an original that did not was missed by the capture.
  const bool data_lost = episode.cause || episode.first_ack_was_partial ||
                         (episode.original_missing && !retried_in_vain(episode, direction));
  return data_lost ? LossCause::timeout_data_lost : LossCause::timeout_unexplained;
}

Stall Recovery::stall_of(const Episode& episode, const StreamPosition& position) {
  return {
      .stream = position.stream,
      .span = episode.span,
      .psn = episode.blocked.psn.value(),
      .retries = episode.timeouts,
      .interval = episode.time_in_timeouts / static_cast<Nanos>(episode.timeouts.count),
      .shortest_wait = episode.shortest_wait,
      .longest_wait = episode.longest_wait,
      .resent_packets = episode.resent,
      .packets_waiting = static_cast<std::uint64_t>(
          std::max<Sequence>(episode.replay_end - episode.blocked.sequence, 1)),
      .recovered = episode.recovered,
      .answered_before = episode.blocked.sequence > 0,
      .answers_pass_tap = episode.acknowledged_before_resend,
      .peer_silent = episode.peer_silent,
      .stuck_size = episode.blocked.size,
      .largest_answered = position.direction.largest_answered,
      .streams_to_peer = position.direction.streams_opened,
      .path_change = episode.path_change,
  };
}

LossEpisode Recovery::verdict_on(const Episode& episode, const StreamPosition& position) const {
  const Direction& direction = position.direction;
  if (episode.cause == LossCause::response_lost_before_tap &&
      episode.timeouts.count == episode.rewinds && retried_in_vain(episode, direction)) {
    // The responder fell silent in the middle of a READ, and may never have sent the rest.
    Episode silence = episode;
    silence.cause.reset();
    return verdict_on(silence, position);
  }
  LossEpisode verdict{position.stream, {direction.src, direction.dst}, episode.span};
  const auto add = [&](LossCause cause, const Sightings& signs, std::uint64_t resent, Nanos time) {
    LossTally tally{signs, resent, time, episode.shortest_wait, episode.longest_wait};
    if (cause == LossCause::receiver_not_ready)
      tally.shortest_wait = tally.longest_wait = episode.rnr_wait;
    tally.events.span.include(episode.span);
    tally.episodes.add(tally.events.span);
    verdict.causes.emplace_back(cause, std::move(tally));
  };
  const Nanos lost = std::max<Nanos>(
      episode.last_sign() - std::max(episode.blocked.since.time, past_->counted_until), 0);
  const Nanos in_timeouts = std::min(episode.time_in_timeouts, lost);

  const std::optional<LossCause> timeout = timeout_cause(episode, direction);
  // A sender acts on each NAK that reaches it, even if the receiver has moved on meanwhile.
  const bool echoes_nak =
      episode.follows_nak && has_seen_sequence_nak() && !episode.cause && !episode.timeouts &&
      (timeout || !episode.original_missing || past_->naks->cause == LossCause::reordered);

  if (episode.rnr_naks) {
    add(LossCause::receiver_not_ready, episode.rnr_naks, episode.resent, lost - in_timeouts);
    if (episode.timeouts) add(LossCause::timeout_unexplained, episode.timeouts, 0, in_timeouts);
  } else if (echoes_nak) {
    add(past_->naks->cause, {}, episode.resent, lost);
  } else if (timeout) {
    if (episode.cause) {
      add(*episode.cause, one_sighting(episode.first_nak), episode.resent, lost - in_timeouts);
    } else if (timeout == LossCause::timeout_data_lost) {
      add(episode.original_missing ? LossCause::lost_before_tap : LossCause::lost_after_tap,
          one_sighting(episode.timeouts.span.first), episode.resent, 0);
    }
    add(*timeout, episode.timeouts ? episode.timeouts : one_sighting(episode.last_rewind),
        episode.resent, episode.cause ? in_timeouts : lost);
  } else {
    const LossCause unprompted = episode.original_missing ? LossCause::lost_before_tap
                                 : follows_disorder(episode.blocked.sequence)
                                     ? LossCause::reordered
                                     : LossCause::lost_somewhere;
    add(episode.cause.value_or(unprompted),
        one_sighting(episode.cause ? episode.first_nak : episode.last_rewind), episode.resent,
        lost);
  }

  // A loss that a NAK showed may need two timeouts, if its resends are lost by chance.
  const std::uint64_t retries = episode.timeouts.count;
  const bool stalled = retries >= 2 && (!episode.cause || !episode.recovered || retries >= 3);
  if (stalled || (retries == 1 && episode.peer_silent && !episode.cause))
    verdict.stall = stall_of(episode, position);
  // Retries that nothing has answered yet are a silent peer's doing.
  const bool unanswered = verdict.stall && !episode.recovered;
  if (stalled || unanswered || episode.rnr_naks || episode.rewinds == 0) return verdict;

  // The packets that a replay repeats were sent before the episode showed itself.
  const auto with_originals = [&](PacketRange range) {
    return PacketRange{range.before - std::min(range.before, episode.resent / episode.rewinds),
                       range.after};
  };
  verdict.replay = {episode.last_rewind, episode.rewinds, episode.resent,
                    with_originals(episode.stream_packets), with_originals(episode.host_packets)};
  return verdict;
}

}  // namespace rdmascope
