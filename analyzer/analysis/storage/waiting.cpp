#include "analysis/storage/waiting.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "base/add_distinct.h"

namespace rdmascope::storage {
namespace {

/// What the transport knows of the connection that a stream belongs to.
struct TransportState {
  Moment disconnected;
  /// On iWARP, where no single message is acknowledged: whether TCP gets through each way.
  bool sender_unheard = false;
  bool receiver_unheard = false;
};

absl::flat_hash_map<StreamId, TransportState> transport_states(const Facts& facts) {
  absl::flat_hash_map<StreamId, TransportState> states;
  for (const Connection& each : facts.transport.connections) {
    if (each.disconnected.frame == 0) continue;
    for (const StreamId stream : {each.client_stream, each.server_stream})
      states[stream] = {each.disconnected};
  }
  for (const IwarpConnectionFacts& each : facts.iwarp.connections) {
    Span closes;
    for (const IwarpSide& side : each.sides) closes.include(side.closed);
    for (const int own : {0, 1}) {
      const TcpTrouble& sent = each.sides[own].tcp;
      if (!each.sides[own].makes_requests) continue;
      states[each.sides[own].stream] = {closes.first,
                                        sent.unrecovered || !each.sides[1 - own].was_seen,
                                        each.sides[1 - own].tcp.unrecovered};
    }
  }
  return states;
}

bool has_old_backlog(const Facts& facts, StreamId stream, Nanos now) {
  const auto found = facts.transport.backlogs.find(stream);
  return found != facts.transport.backlogs.end() && !found->second.demands.empty() &&
         now - found->second.demands.first.time >= second;
}

}  // namespace

void add_connection(const Remains& remains, PairFacts& pair) {
  // The streams of a host that reconnects without end are of no use to a finding.
  for (const StreamId stream : remains.streams) {
    if (stream != no_stream && pair.streams.size() < PairFacts::most_listed)
      pair.streams.push_back(stream);
  }
  ++pair.queues;
  pair.out_of_credits = std::max(pair.out_of_credits, remains.out_of_credits);
}

void add_remains(std::span<const Remains> all, const Facts& facts, StorageFacts& storage) {
  const auto states = transport_states(facts);
  for (const Remains& remains : all) {
    if (!remains.active && remains.waiting.empty()) continue;
    PairFacts& pair = storage.pairs[remains.pair];
    add_connection(remains, pair);
    const auto found = states.find(remains.streams[0]);
    const TransportState state = found != states.end() ? found->second : TransportState{};
    Moment ended = remains.broken.frame != 0 ? remains.broken : state.disconnected;
    // An initiator that goes on sending commands has not taken note of the disconnect.
    const Moment ignored =
        ended.frame < remains.last_command_frame ? std::exchange(ended, {}) : Moment{};
    if (ended.frame == 0) ended = remains.left_at;
    const Nanos until = ended.frame != 0 ? ended.time : facts.census.span.last.time;
    for (Unanswered waiting : remains.waiting) {
      pair.add(waiting.command);
      if (waiting.command.outcome != Outcome::unanswered) continue;
      waiting.waited = std::max<Nanos>(until - waiting.command.span.first.time, 0);
      waiting.ended = ended;
      waiting.ignored_disconnect = ignored;
      if (remains.is_iwarp) waiting.delivered = !state.sender_unheard;
      waiting.target_unheard =
          state.receiver_unheard || has_old_backlog(facts, remains.streams[1], until);
      pair.waiting.push_back(waiting);
    }
  }
  std::erase_if(storage.pairs, [](const auto& entry) { return entry.second.queues == 0; });
  for (auto& [key, pair] : storage.pairs) {
    std::erase_if(pair.streams, [&](StreamId id) { return facts.streams.find(id) == nullptr; });
    sort_distinct(pair.streams);
    std::ranges::stable_sort(pair.waiting, {},
                             [](const Unanswered& each) { return each.command.span.first.frame; });
  }
}

}  // namespace rdmascope::storage
