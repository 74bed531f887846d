#include "track/congestion/congestion_tracker.h"

#include <algorithm>

namespace rdmascope {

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

void CongestionTracker::PairState::note_signal(Nanos time) {
  if (facts.marks || facts.cnps)
    add_time(facts.signalled_for, std::min(time - facts.last_signal(), signal_effect));
}

CongestionTracker::PairState* CongestionTracker::pair_of(const HostPair& hosts, Moment moment) {
  if (const auto found = pairs_.find(hosts); found != pairs_.end()) return &found->second;
  if (pairs_.size() >= congested_pair_limit.value) {
    output_.reached(congested_pair_limit, moment);
    return nullptr;
  }
  const auto& [src, dst] = hosts;
  return &(pairs_[hosts] = {{.src = src, .dst = dst, .since = moment, .infiniband = src.is_lid()}});
}

std::unique_ptr<CongestedSender> CongestionTracker::watch(const HostPair& hosts,
                                                          const FlowHistory& history,
                                                          Moment moment) {
  if (senders_watched_ >= congested_flow_limit.value) {
    output_.reached(congested_flow_limit, moment);
    return nullptr;
  }
  ++senders_watched_;
  return std::make_unique<CongestedSender>(CongestedSender{
      {.since = moment, .src = hosts.first, .dst = hosts.second}, SenderWatch{history}});
}

void CongestionTracker::release(std::unique_ptr<CongestedSender> sender, std::uint64_t packets) {
  --senders_watched_;
  output_.on_event(sender->summary(packets));
}

void CongestionTracker::on_data(CongestedSender* sender, const Packet& packet, StreamId stream,
                                bool marked, Nanos held_until) {
  if (sender != nullptr) {
    sender->rate.on_data(packet.time, packet.wire_length, opcode_info(packet.opcode).last, marked,
                         held_until);
    if (stream != no_stream && (marked || sender->facts.stream == no_stream))
      sender->facts.stream = stream;
  }
  if (!marked) return;
  if (sender != nullptr) {
    ++sender->facts.marks;
    if (sender->waiting.frame == 0) sender->waiting = packet.moment();
  }
  PairState* pair = pair_of({packet.src, packet.dst}, packet.moment());
  if (pair == nullptr) return;
  pair->note_signal(packet.time);
  pair->facts.marks.add(packet.moment());
  if (pair->waiting)
    pair->longest_gap = std::max(pair->longest_gap, packet.time - pair->waiting.span.last.time);
  pair->waiting.add(packet.moment());
}

void CongestionTracker::on_cnp(CongestedSender* sender, const Packet& packet, StreamId stream) {
  FrameNumber mark = 0;
  if (PairState* pair = pair_of({packet.dst, packet.src}, packet.moment())) {
    pair->note_signal(packet.time);
    Sightings& cnps = pair->facts.cnps;
    if (cnps) pair->facts.cnp_gap.add(packet.time - cnps.span.last.time);
    cnps.add(packet.moment());
    mark = pair->waiting.span.first.frame;
    pair->stop_waiting();
  }
  if (sender != nullptr) {
    CongestedFlow& flow = sender->facts;
    if (flow.stream == no_stream) flow.stream = stream;
    if (flow.cnps++ != 0) flow.cnp_gap.add(packet.time - sender->last_cnp);
    sender->last_cnp = packet.time;
    mark = sender->waiting.frame;
    if (mark != 0) flow.cnp_delay.add(packet.time - sender->waiting.time);
    sender->waiting = {};
    sender->rate.on_cnp(packet.moment());
  }
  if (output_.notes != nullptr && mark != 0) {
    output_.notes->set(packet.frame, &FrameNote::cnp_link, mark);
    output_.notes->set(mark, &FrameNote::cnp_link, packet.frame);
  }
}

void CongestionTracker::describe(std::vector<CongestedPair>& pairs) const {
  for (const auto& entry : pairs_) {
    PairState state = entry.second;
    state.stop_waiting();
    pairs.push_back(std::move(state.facts));
  }
}

}  // namespace rdmascope
