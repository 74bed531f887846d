#include "facts/stream_fold.h"

#include <algorithm>

#include "base/add_distinct.h"

namespace rdmascope {
namespace {

/// Rules that judge sound streams ask for at least this many packets.
constexpr std::uint64_t busy_packets = 32;

bool is_timeout(LossCause cause) { return cause >= LossCause::timeout_data_lost; }

/// Episodes may overlap each other and the idle time, so the parts are made to fit.
void divide_time(Stream& stream) {
  TimeSpent& spent = stream.time_spent;
  Nanos rest = stream.span.duration();
  for (Nanos* part : {&spent.rnr_wait, &spent.timeout, &spent.nak_recovery, &spent.idle}) {
    *part = std::min(*part, rest);
    rest -= *part;
  }
  spent.sending = rest;
}

/// The verb of a message that was never seen is taken to be the stream's commonest.
void add_missed_traffic(Stream& stream, const GapFates& fates) {
  stream.payload_bytes += fates.missed_bytes;
  stream.messages += fates.missed_messages;
  *std::max_element(stream.messages_by_verb.begin(), stream.messages_by_verb.end()) +=
      fates.missed_messages;
}

/// The loss may have been told in an earlier window, and then there is nothing to take back.
void blame_on_reordering(StreamLosses& losses, const LossTally& late) {
  const auto entry = losses.by_cause.find(LossCause::lost_before_tap);
  if (entry == losses.by_cause.end() || entry->second.events.count < late.events.count) return;
  LossTally& lost = entry->second;
  lost.events.count -= late.events.count;
  lost.resent_packets -= std::min(lost.resent_packets, late.resent_packets);
  lost.time_lost -= std::min(lost.time_lost, late.time_lost);
  auto& frames = lost.events.frames;
  for (const FrameNumber frame : late.events.frames)
    frames.erase(std::remove(frames.begin(), frames.end(), frame), frames.end());
  if (!lost.events) losses.by_cause.erase(entry);
  losses.by_cause[LossCause::reordered].add(late);
}

}  // namespace

std::uint32_t StreamFold::place_of(StreamId id) {
  if (has_own_place(id)) return id;
  if (const auto known = places_.find(id); known != places_.end()) return known->second;
  std::uint32_t place = rows_.size();
  if (vacant_.empty()) {
    rows_.emplace_back();
    sides_.emplace_back();
  } else {
    place = vacant_.back();
    vacant_.pop_back();
  }
  rows_[place].id = sides_[place].id = id;
  if (place != id) places_.emplace(id, place);
  return place;
}

StreamFold::Losses& StreamFold::losses_of(StreamId id) {
  Losses& losses = losses_[id];
  losses.facts.stream = id;
  return losses;
}

void StreamFold::add(const StreamProgress& progress) {
  const std::uint32_t place = place_of(progress.stream.id);
  Stream& row = rows_[place];
  if (row.pairing == Pairing::inferred && progress.status.pairing == Pairing::unpaired) {
    // The responses told so far were another stream's.
    row.packets -= std::exchange(row.response_packets, 0);
    row.ack_latency = {};
    latencies_.erase(row.id);
    sides_[place].completions = {};
  }
  static_cast<StreamIdentity&>(row) = progress.stream;
  static_cast<StreamStatus&>(row) = progress.status;
  row.add(progress.counts);
  Durations& completions = sides_[place].completions;
  completions.add(progress.completions);
  row.mean_completion = completions.mean();
  row.longest_completion = completions.most;
  if (progress.ack_latency.empty()) return;
  LatencyHistogram& latency = latencies_[row.id];
  latency.add(progress.ack_latency);
  row.ack_latency = latency.summary();
}

void StreamFold::add(const LossEpisode& episode) {
  const std::uint32_t place = place_of(episode.stream);
  sides_[place].faulty = true;
  Losses& losses = losses_of(episode.stream);
  TimeSpent& spent = rows_[place].time_spent;
  for (const auto& [cause, tally] : episode.causes) {
    losses.facts.by_cause[cause].add(tally);
    add_time(cause == LossCause::receiver_not_ready ? spent.rnr_wait
             : is_timeout(cause)                    ? spent.timeout
                                                    : spent.nak_recovery,
             tally.time_lost);
  }
  if (!episode.replay) return;
  losses.bursts.add(episode.span, *episode.replay, episode.replay->of_stream, options_);
  losses.facts.rewinds.add(episode.replay->last_rewind);
  losses.facts.replays.span.include(episode.span);
  losses.facts.replays.rewinds += episode.replay->rewinds;
  losses.facts.replays.resent_packets += episode.replay->resent_packets;
}

void StreamFold::add(const GapsResolved& gaps) {
  StreamLosses& losses = losses_of(gaps.stream).facts;
  losses.add(gaps.fates);
  if (gaps.only_late.events) blame_on_reordering(losses, gaps.only_late);
}

void StreamFold::add(const ClassUsed& use) {
  add_distinct(sides_[place_of(use.stream)].classes, use.traffic);
}

StreamFold::Rank StreamFold::rank_of(std::uint32_t place) const {
  const Stream& row = rows_[place];
  const bool ends_differ = (row.peer_pkey && row.peer_pkey != row.pkey) ||
                           (row.sent_mtu != row.peer_mtu && row.sent_mtu != 0 && row.peer_mtu != 0);
  if (sides_[place].faulty || ends_differ || row.retransmitted_packets != 0) return faulty;
  return row.packets >= busy_packets || losses_.contains(row.id) ? busy : quiet;
}

void StreamFold::add(const StreamClosed& closed, std::vector<LimitReached>& limits) {
  const std::uint32_t place = place_of(closed.stream);
  bool& kept = sides_[place].kept;
  // The trackers' own caps bound the streams that are open at the end.
  kept |= closed.why == StreamClosed::Why::end_of_input;
  const Rank rank = rank_of(place);
  if (!kept && kept_[rank] < (rank == faulty ? faulty_stream_limit.value : most_sound_)) {
    ++kept_[rank];
    kept = true;
  }
  if (!kept || closed.why != StreamClosed::Why::idle) latencies_.erase(closed.stream);
  if (kept) return;

  if (rank == faulty) note_limit(limits, faulty_stream_limit, closed.at);
  ++dropped_;
  losses_.erase(closed.stream);
  places_.erase(closed.stream);
  rows_[place] = {};
  rows_[place].id = no_stream;
  sides_[place] = {};
  vacant_.push_back(place);
}

void StreamFold::finish(Facts& facts) && {
  std::vector<ClassTraffic>& classes = facts.fabric.classes;
  for (std::size_t place = 0; place < rows_.size(); ++place) {
    Stream& row = rows_[place];
    if (const auto lossy = losses_.find(row.id); lossy != losses_.end())
      add_missed_traffic(row, lossy->second.facts);
    // A window may have heard of a stream and seen none of its packets.
    const bool silent = row.packets == 0 && row.transport != Transport::iwarp &&
                        !sides_[place].faulty && !losses_.contains(row.id);
    if (row.span.empty() || silent) row.id = no_stream;
    if (row.id == no_stream) continue;
    divide_time(row);
    for (const ClassId id : sides_[place].classes) classes[id].streams.push_back(row.id);
  }
  for (ClassTraffic& traffic : classes) sort_distinct(traffic.streams);

  const auto by_id = [](const Stream& a, const Stream& b) { return a.id < b.id; };
  if (!std::is_sorted(rows_.begin(), rows_.end(), by_id))
    std::sort(rows_.begin(), rows_.end(), by_id);
  while (!rows_.empty() && rows_.back().id == no_stream) rows_.pop_back();
  facts.streams = Streams{std::move(rows_)};
  facts.streams_not_listed = dropped_;

  for (auto entry = losses_.begin(); entry != losses_.end(); entry = losses_.erase(entry)) {
    const Stream* stream = facts.streams.find(entry->first);
    if (stream == nullptr) continue;
    StreamLosses& losses = facts.transport.losses.emplace_back(std::move(entry->second.facts));
    // Resends may be put down to a NAK that an earlier window told.
    std::erase_if(losses.by_cause, [](const auto& cause) { return !cause.second.events; });
    losses.worst_burst = entry->second.bursts.worst();
    losses.replays.packets = stream->data_packets;
  }
}

}  // namespace rdmascope
