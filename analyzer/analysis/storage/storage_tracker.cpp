#include "analysis/storage/storage_tracker.h"

#include <algorithm>
#include <set>

#include "analysis/storage/nfs.h"
#include "analysis/storage/nvme.h"
#include "base/invariant.h"

namespace rdmascope::storage {
namespace {

constexpr MessageInterest first_message{.wanted = true, .leading_bytes = nfs::wanted_bytes};
constexpr MessageInterest sends_only{true, nfs::wanted_bytes, /*only_sends=*/true};

/// A stream is given up after 8 SENDs of no storage protocol. One that may be a completion counts
/// for less, since a capture can begin with the completions of a whole queue.
constexpr std::uint32_t most_misses = 2'048;
constexpr std::uint32_t cost_of_a_miss = most_misses / 8;
constexpr std::size_t most_kept = 16;
constexpr std::size_t most_dormant = 4'096;

/// By Protocol.
constexpr MessageInterest interests[] = {{true, nvme::command_size}, {true, nfs::wanted_bytes}};

}  // namespace

StorageTracker::Route StorageTracker::Route::of(const MessageEvent& message) {
  const StreamIdentity& stream = message.stream;
  return {stream.src, stream.dst, message.src_qp, stream.dst_qp, stream.vni};
}

void StorageTracker::keep_notes() {
  log_ = std::make_unique<CommandLog>();
  sink_ = log_.get();
}

MessageInterest StorageTracker::on_stream(const StreamIdentity& stream) {
  if (stream.transport != Transport::rc && stream.transport != Transport::iwarp) return {};
  return first_message;
}

MessageInterest StorageTracker::on_message(const MessageEvent& message) {
  const auto found = members_.find(message.stream.id);
  if (found == members_.end()) return on_new_stream(message);
  const Member member = found->second;
  // Once it has been paired, its completions can be found.
  if (!member.followed->route.src_qp && message.src_qp) {
    drop(member.followed);
    return on_new_stream(message);
  }
  return pass(member, message);
}

MessageInterest StorageTracker::pass(const Member& member, const MessageEvent& message) {
  Followed& followed = *member.followed;
  followed.closed[member.side] = false;
  followed.active_in_window = true;
  latest_ = message.last.time;
  if (message.last.frame > followed.last.frame) followed.last = message.last;
  followed.connection.on_message(member.side, message);
  return interests[static_cast<int>(followed.connection.pair().protocol)];
}

MessageInterest StorageTracker::on_new_stream(const MessageEvent& message) {
  if (by_route_.empty() && message.verb != Verb::send) return sends_only;
  const Route route = Route::of(message);
  const auto found = route.src_qp ? by_route_.find(route.reversed()) : by_route_.end();
  if (found != by_route_.end()) {
    const Connections::iterator followed = found->second;
    const bool has_answers = followed->streams[target_side] != no_stream;
    // The two directions may come in on two interfaces, but one that has both is to be preferred.
    const bool elsewhere = message.stream.interface != followed->interface;
    if (elsewhere && (followed->seen_twice || has_answers)) return {};
    if (!has_answers) {
      join(followed, target_side, message.stream.id);
      return pass({followed, target_side}, message);
    }
    // Its QP numbers have been used again.
    drop(followed);
  }
  return message.verb == Verb::send ? probe(message, route) : sends_only;
}

MessageInterest StorageTracker::probe(const MessageEvent& message, const Route& route) {
  const Bytes bytes = message.leading_bytes;
  const StreamId id = message.stream.id;
  if (const std::optional<OtherProtocol> other = recognise_other(bytes, message.length)) {
    tallies_.other_protocols.emplace(*other, std::minmax(route.src, route.dst));
    forget_candidate(id);
    return {};
  }
  if (nvme::is_command(bytes, message.length)) return follow(message, route, Protocol::nvme);
  const nfs::Sender sender = nfs::probe(bytes);
  if (sender == nfs::Sender::client) return follow(message, route, Protocol::nfs);

  const bool may_complete =
      sender == nfs::Sender::unknown || message.length == nvme::completion_size;
  std::uint32_t& misses = misses_[id];
  // Nothing is learnt from a SEND whose start was missed.
  misses += may_complete || (message.has_gap && bytes.empty()) ? 1 : cost_of_a_miss;
  if (misses >= most_misses) {
    forget_candidate(id);
    return {};
  }
  if (!may_complete || !route.src_qp) return first_message;
  Candidate& candidate = candidates_[id];
  if (!candidate.route) candidates_by_route_[candidate.route.emplace(route)] = id;
  if (candidate.kept.size() == most_kept) candidate.kept.erase(candidate.kept.begin());
  candidate.kept.push_back({message.stream,
                            {bytes.begin(), bytes.end()},
                            message.length,
                            message.first,
                            message.last,
                            message.completed,
                            message.has_own_response,
                            message.follows_gap || message.has_gap});
  return first_message;
}

MessageInterest StorageTracker::follow(const MessageEvent& message, const Route& route,
                                       Protocol protocol) {
  forget_candidate(message.stream.id);
  if (const auto known = by_route_.find(route); known != by_route_.end()) {
    Followed& earlier = *known->second;
    if (earlier.interface != message.stream.interface && !earlier.closed[initiator_side]) {
      earlier.seen_twice = true;
      return {};
    }
    drop(known->second);
  }
  if (connections_.size() >= std::max(next_sweep_, most_dormant)) drop_dormant();
  const PairKey pair{route.src, route.dst, protocol};
  const auto followed = connections_.insert(
      connections_.end(),
      Followed{{pair, tallies_.pairs[pair], sink_}, route, message.stream.interface});
  followed->is_iwarp = message.stream.transport == Transport::iwarp;
  by_route_[route] = followed;
  join(followed, initiator_side, message.stream.id);
  const MessageInterest interest = pass({followed, initiator_side}, message);

  const auto opposite =
      route.src_qp ? candidates_by_route_.find(route.reversed()) : candidates_by_route_.end();
  if (opposite != candidates_by_route_.end()) join(followed, target_side, opposite->second);
  return interest;
}

void StorageTracker::join(Connections::iterator followed, Side side, StreamId stream) {
  followed->streams[side] = stream;
  members_[stream] = {followed, side};
  const auto candidate = candidates_.find(stream);
  if (candidate == candidates_.end()) return;
  for (const Candidate::Kept& kept : candidate->second.kept) {
    followed->connection.on_message(side, {.stream = kept.stream,
                                           .verb = Verb::send,
                                           .length = kept.length,
                                           .first = kept.first,
                                           .last = kept.last,
                                           .completed = kept.completed,
                                           .leading_bytes = kept.bytes,
                                           .follows_gap = kept.after_gap,
                                           .has_own_response = kept.has_own_response});
  }
  forget_candidate(stream);
}

void StorageTracker::forget_candidate(StreamId stream) {
  misses_.erase(stream);
  const auto found = candidates_.find(stream);
  if (found == candidates_.end()) return;
  if (const std::optional<Route>& route = found->second.route) candidates_by_route_.erase(*route);
  candidates_.erase(found);
}

void StorageTracker::on_resend(const ResendEvent& resend) {
  if (const auto found = members_.find(resend.stream); found != members_.end())
    found->second.followed->connection.on_resend(found->second.side, resend);
}

void StorageTracker::on_event(const Event& event) {
  if (const auto* closed = std::get_if<StreamClosed>(&event)) return on_closed(*closed);
  if (members_.empty()) return;
  if (const auto* nak = std::get_if<FatalNak>(&event)) {
    if (const auto found = members_.find(nak->stream); found != members_.end())
      found->second.followed->broken = nak->moment;
  } else if (const auto* gaps = std::get_if<GapsResolved>(&event)) {
    const auto found = members_.find(gaps->stream);
    if (found == members_.end() || !gaps->fates.capture_missed) return;
    // No message follows the last gap of a stream, so only this event tells of it.
    if (found->second.side == target_side)
      found->second.followed->missed = gaps->fates.capture_missed.span.last.frame;
  }
}

void StorageTracker::on_closed(const StreamClosed& closed) {
  if (!misses_.empty() && closed.why != StreamClosed::Why::end_of_input)
    forget_candidate(closed.stream);
  const auto found = members_.find(closed.stream);
  if (found == members_.end()) return;
  const auto [followed, side] = found->second;
  followed->closed[side] = true;
  if (closed.why == StreamClosed::Why::ended && followed->closed[1 - side]) drop(followed);
}

Remains StorageTracker::remains_of(Followed& followed, Nanos now) {
  followed.connection.flush();
  CommandQueue& queue = followed.connection.queue();
  queue.on_gap(target_side, followed.missed);
  return {followed.connection.pair(),
          followed.streams,
          queue.outstanding(followed.route.src_qp.has_value()),
          queue.last_command_frame(),
          followed.broken,
          queue.out_of_credits(now),
          followed.active_in_window,
          followed.is_iwarp};
}

void StorageTracker::drop(Connections::iterator followed) {
  Remains remains = remains_of(*followed, followed->last.time);
  remains.left_at = followed->last;
  const auto is_unanswered = [](const Unanswered& each) {
    return each.command.outcome == Outcome::unanswered;
  };
  if (std::ranges::none_of(remains.waiting, is_unanswered)) {
    PairFacts& pair = tallies_.pairs[remains.pair];
    add_connection(remains, pair);
    for (const Unanswered& each : remains.waiting) pair.add(each.command);
  } else {
    remains_.push_back(std::move(remains));
  }
  followed->connection.queue().close(followed->route.src_qp.has_value());
  for (const StreamId stream : followed->streams) members_.erase(stream);
  by_route_.erase(followed->route);
  connections_.erase(followed);
}

/// The engine frees streams that have long been idle without saying so.
void StorageTracker::drop_dormant() {
  for (auto each = connections_.begin(); each != connections_.end();) {
    const auto followed = each++;
    const bool answers_closed =
        followed->closed[target_side] || followed->streams[target_side] == no_stream;
    if (followed->closed[initiator_side] && answers_closed) drop(followed);
  }
  next_sweep_ = 2 * connections_.size();
}

void StorageTracker::conclude(Facts& facts) {
  if (tallies_.pairs.empty() && tallies_.other_protocols.empty()) return;
  std::vector<Remains> all = remains_;
  all.reserve(all.size() + connections_.size());
  for (Followed& followed : connections_)
    all.push_back(remains_of(followed, facts.census.span.last.time));
  StorageFacts concluded = tallies_;
  add_remains(all, facts, concluded);
  if constexpr (checks_invariants) {
    for (const auto& [key, pair] : concluded.pairs) pair.check_invariants();
  }
  facts.conclusions.emplace_back(std::move(concluded));
  while (sink_ != nullptr && !connections_.empty()) drop(connections_.begin());
}

void StorageTracker::start_window() {
  // A connection that died without a disconnect would otherwise be stalled in every window.
  drop_dormant();
  remains_.clear();
  tallies_.other_protocols.clear();
  std::set<PairKey> in_use;
  for (Followed& followed : connections_) {
    followed.connection.flush();
    followed.connection.queue().start_window(latest_);
    followed.active_in_window = false;
    in_use.insert(followed.connection.pair());
  }
  // Connections refer to their pair's tally, so that is emptied in place.
  std::erase_if(tallies_.pairs, [&](const auto& entry) { return !in_use.contains(entry.first); });
  for (auto& [key, pair] : tallies_.pairs) pair = {};
}

}  // namespace rdmascope::storage

namespace rdmascope {
std::unique_ptr<Consumer> make_storage_tracker() {
  return std::make_unique<storage::StorageTracker>();
}
}  // namespace rdmascope
