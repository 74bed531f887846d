#include "track/congestion/congestion_tracker.h"

#include <algorithm>

namespace rdmascope {
namespace {}  // namespace

void CongestionTracker::PairState::stop_waiting() {
  const Nanos lasted = std::max<Nanos>(waiting.span.duration() - longest_gap, 0);
  if (1.0 * waiting.count * (lasted + 1) >
      1.0 * facts.unanswered.count * (facts.unanswered_for + 1)) {
    facts.unanswered = waiting;
    facts.unanswered_for = lasted;
  }
  longest_gap = 0;
  waiting = {};
}

CongestionTracker::PairState* CongestionTracker::pair_of(const Address& src, const Address& dst,
                                                         Moment moment) {
  const std::pair key{src, dst};
  if (const auto found = pair_index_.find(key); found != pair_index_.end()) return found->second;
  if (pairs_.size() >= congested_pair_limit.value) {
    ledger_.reached(congested_pair_limit, moment);
    return nullptr;
  }
  pairs_.push_back({{.src = src, .dst = dst, .infiniband = src.is_lid()}});
  return pair_index_[key] = &pairs_.back();
}

CongestionTracker::Handle CongestionTracker::watch(FlowId flow, const Address& src,
                                                   const Address& dst, const FlowHistory& history,
                                                   Moment moment) {
  if (flows_.size() >= congested_flow_limit.value) {
    ledger_.reached(congested_flow_limit, moment);
    return unwatched;
  }
  flows_.push_back(
      {{.flow = flow, .src = src, .dst = dst}, SenderWatch{history}, pair_of(src, dst, moment)});
  return flows_.size() - 1;
}

void CongestionTracker::on_data(Handle handle, const Packet& packet, StreamId stream, bool marked,
                                Nanos held_until) {
  FlowState* flow = handle == unwatched ? nullptr : &flows_[handle];
  if (flow != nullptr) {
    flow->sender.on_data(packet.time, packet.wire_length, opcode_info(packet.opcode).last, marked,
                         held_until);
    if (stream != no_stream && (marked || flow->facts.stream == no_stream)) {
      flow->facts.stream = stream;
    }
  }
  if (!marked) return;
  if (flow != nullptr) {
    ++flow->facts.marks;
    if (flow->waiting.frame == 0) flow->waiting = packet.moment();
  }
  PairState* pair = flow != nullptr ? flow->pair : pair_of(packet.src, packet.dst, packet.moment());
  if (pair == nullptr) return;
  pair->facts.marks.add(packet.moment());
  if (pair->waiting) {
    pair->longest_gap = std::max(pair->longest_gap, packet.time - pair->waiting.span.last.time);
  }
  pair->waiting.add(packet.moment());
}

void CongestionTracker::on_cnp(Handle handle, const Packet& packet, StreamId stream) {
  FlowState* flow = handle == unwatched ? nullptr : &flows_[handle];
  PairState* pair = flow != nullptr ? flow->pair : pair_of(packet.dst, packet.src, packet.moment());
  FrameNumber mark = 0;
  if (pair != nullptr) {
    Sightings& cnps = pair->facts.cnps;
    if (cnps) pair->facts.cnp_gap.add(packet.time - cnps.span.last.time);
    cnps.add(packet.moment());
    if (flow == nullptr) mark = pair->waiting.span.first.frame;
    pair->stop_waiting();
  }
  if (flow != nullptr) {
    if (flow->facts.stream == no_stream) flow->facts.stream = stream;
    if (flow->facts.cnps++ != 0) flow->facts.cnp_gap.add(packet.time - flow->last_cnp);
    flow->last_cnp = packet.time;
    mark = flow->waiting.frame;
    if (mark != 0) flow->facts.cnp_delay.add(packet.time - flow->waiting.time);
    flow->waiting = {};
    flow->sender.on_cnp(packet.moment());
  }
  if (ledger_.log != nullptr && mark != 0) {
    ledger_.log->set(packet.frame, &FrameNote::cnp_link, mark);
    ledger_.log->set(mark, &FrameNote::cnp_link, packet.frame);
  }
}

void CongestionTracker::finish(const ClassTable& lanes, FabricFacts& facts) {
  for (FlowState& flow : flows_) {
    flow.sender.finish(flow.facts);
    if (flow.pair != nullptr && flow.facts.stream != no_stream) {
      flow.pair->facts.streams.push_back(flow.facts.stream);
    }
    facts.congested_flows.push_back(std::move(flow.facts));
  }
  for (PairState& state : pairs_) {
    state.stop_waiting();
    CongestedPair& pair = state.facts;
    lanes.for_each_between(pair.src, pair.dst, [&](const ClassTraffic& lane) {
      if (lane.cargo != Cargo::data) return;
      pair.data_packets += lane.packets;
      pair.priorities |= 1U << lane.priority.value;
    });
    lanes.for_each_between(pair.dst, pair.src, [&](const ClassTraffic& lane) {
      if (lane.cargo <= Cargo::cnp) pair.return_traffic.include(lane.span);
    });
    facts.congested_pairs.push_back(std::move(pair));
  }
}

}  // namespace rdmascope
