#include "track/rc/pairing.h"

#include <algorithm>
#include <map>

#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

constexpr std::int32_t anchor_step = 4'096;
/// How far behind a stream's latest request its responses are looked for.
constexpr std::int32_t search_ahead = 16'384;
constexpr std::int32_t out_of_reach = 1 << 18;
constexpr std::size_t few_flows = 32;
constexpr std::size_t most_candidates = 1'024;
constexpr std::size_t most_scores = 1 << 20;
constexpr std::size_t most_unclaimed_naks = 1'024;

/// The source port that Linux derives from two QP numbers when no flow label is given.
std::uint16_t linux_source_port(std::uint32_t a, std::uint32_t b) {
  std::uint64_t label = std::uint64_t{a} * b;
  label ^= label >> 20;
  label ^= label >> 40;
  label &= 0xfffff;
  return 0xc000 | ((label & 0x3fff) ^ label >> 14);
}

/// Keeps the items that pass the test, if any do. Returns whether any did.
template <typename Item, typename Test>
bool prefer(std::vector<Item>& items, Test test) {
  if (std::none_of(items.begin(), items.end(), test)) return false;
  std::erase_if(items, [&](const Item& item) { return !test(item); });
  return true;
}

}  // namespace

void Pairer::unlist(Flow& flow) {
  if (flow.listed) flow.link->unpaired.erase({flow.requests->anchor().value(), FlowId{flow.id}});
  flow.listed = false;
}

void Pairer::on_unpaired_request(Flow& flow, const Packet& packet) {
  if (!flow.listed || packet.psn - flow.requests->anchor() > anchor_step) {
    unlist(flow);
    flow.requests->set_anchor(packet.psn);
    flow.listed = true;
    flow.link->unpaired.insert({packet.psn.value(), FlowId{flow.id}});
  }
  if (flow.requests->rewinds_at(packet.psn) && !flow.link->unclaimed_naks.empty())
    claim_nak(flow, packet);
}

/// A stream that goes back to just the PSN that a NAK named is the one that the NAK was for.
void Pairer::claim_nak(Flow& flow, const Packet& request) {
  std::vector<FlowId>& naks = flow.link->unclaimed_naks;
  std::erase_if(naks, [&](FlowId id) {
    return !table_[id].loose() || Syndrome{table_[id].loose()->latest.syndrome}.is_ack();
  });
  const auto names_it = [&](FlowId id) { return table_[id].loose()->latest.psn == request.psn; };
  const auto first = std::find_if(naks.begin(), naks.end(), names_it);
  if (first == naks.end()) return;
  Flow& responder = table_[*first];
  const bool alone =
      std::count_if(naks.begin(), naks.end(), names_it) == 1 && !responder.loose()->rivalled;
  for (const FlowId id : naks) table_[id].loose()->rivalled |= !alone && names_it(id);
  naks.erase(first);
  if (alone) {
    join(flow, responder, Pairing::inferred);
    return;
  }
  // Which of several like NAKs is its own does not matter to the diagnosis.
  LooseResponses& loose = *responder.loose();
  flow.requests->catch_up(loose.latest);
  --(Syndrome{loose.latest.syndrome}.is_rnr() ? loose.rnr_naks : loose.sequence_naks).count;
}

void Pairer::gather(const Flow& responder, const Packet& response, const OpcodeInfo& info) {
  candidates_.clear();
  crowded_ = false;
  const auto& unpaired = responder.link->reverse->unpaired;
  const bool look_at_all = unpaired.size() <= few_flows;
  const bool is_ack = info.role == Role::acknowledge && Syndrome{response.syndrome}.is_ack();
  const Psn from = response.psn + -(2 * anchor_step);
  auto entry = unpaired.lower_bound({from.value(), 0});
  for (std::size_t step = 0; step < unpaired.size(); ++step, ++entry) {
    if (entry == unpaired.end()) entry = unpaired.begin();
    const std::int32_t distance = Psn{entry->first} - from;
    if (!look_at_all && (distance < 0 || distance > 2 * anchor_step + search_ahead)) break;
    crowded_ = step == most_candidates;
    if (crowded_) break;
    // Only a READ takes a stream far from its anchor, and an ACK does not answer one.
    if (is_ack && std::abs(Psn{entry->first} - response.psn) > out_of_reach) continue;
    Flow& flow = table_[entry->second];
    if (flow.qp.vni() != responder.qp.vni()) continue;
    prefetch<sizeof(StreamTracker)>(flow.requests.get());
    const Fit fit = flow.requests->fit(response, info);
    if (responder.mispaired ? fit == Fit::exact : fit != Fit::none)
      candidates_.push_back({&flow, fit, 0});
  }
}

void Pairer::narrow_by_hints(const Flow& responder, const Packet& response) {
  if (candidates_.size() > 1) {
    prefer(candidates_,
           [&](const Candidate& each) { return each.flow->qp.vlan() == responder.qp.vlan(); });
  }
  const bool same_port =
      response.carrier == Carrier::roce_v2 && prefer(candidates_, [&](const Candidate& each) {
        return each.flow->requests->stream().src_port == response.src_port;
      });
  // Among many streams on one port, some QP number would fit the formula by chance.
  if (same_port && candidates_.size() <= 4) {
    prefer(candidates_, [&](const Candidate& each) {
      return linux_source_port(each.flow->qp.dest_qp(), response.dest_qp) == response.src_port;
    });
  }
  // The two directions may come in on two interfaces; but where one has both, they belong together.
  prefer(candidates_, [&](const Candidate& each) {
    return each.flow->qp.interface() == responder.qp.interface();
  });
}

void Pairer::score(LooseResponses& loose) {
  for (Candidate& candidate : candidates_) {
    // One that was not in the running before fitted none of the earlier responses.
    const auto known = loose.misfits.find(FlowId{candidate.flow->id});
    const int before = known != loose.misfits.end() ? known->second : loose.attempts;
    candidate.misfits = std::min(before + (candidate.fit == Fit::near ? 1 : 0), 255);
    if (known != loose.misfits.end()) {
      known->second = candidate.misfits;
    } else if (scores_kept_ < most_scores) {
      loose.misfits[FlowId{candidate.flow->id}] = candidate.misfits;
      ++scores_kept_;
    } else {
      crowded_ = true;
    }
  }
  loose.attempts = std::min(loose.attempts + 1, 255);
}

/// The candidate with at least `lead` fewer misfits than any other.
Flow* Pairer::choose(int lead) const {
  if (candidates_.empty() || crowded_) return nullptr;
  const auto best =
      std::min_element(candidates_.begin(), candidates_.end(),
                       [](const auto& a, const auto& b) { return a.misfits < b.misfits; });
  const bool clear =
      std::none_of(candidates_.begin(), candidates_.end(), [&](const Candidate& other) {
        return &other != &*best && other.misfits < best->misfits + lead;
      });
  return clear ? best->flow : nullptr;
}

bool Pairer::try_to_pair(Flow& responder, const Packet& response, const OpcodeInfo& info) {
  HostLink& link = *responder.link->reverse;
  LooseResponses* loose = responder.loose();
  if (link.unpaired.empty() || (loose != nullptr && loose->all.count < loose->next_attempt))
    return false;
  gather(responder, response, info);
  narrow_by_hints(responder, response);
  if (candidates_.empty()) return false;

  // A lone candidate must fit outright, or keep being the only one near.
  const Candidate& lone = candidates_.front();
  const bool same_port = lone.flow->requests->stream().src_port == response.src_port;
  const bool odd_port = !same_port && link.same_port_pairs > link.other_port_pairs;
  const bool beyond_doubt = !odd_port && (lone.fit == Fit::exact || link.streams == 1);
  const bool patient = loose != nullptr && loose->attempts >= 3;
  Flow* chosen =
      candidates_.size() == 1 && !crowded_ && (beyond_doubt || patient) ? lone.flow : nullptr;
  if (chosen == nullptr) {
    if (loose == nullptr)
      loose = (responder.extras().loose = std::make_unique<LooseResponses>()).get();
    score(*loose);
    // Looking at many candidates is dear, so look less and less often.
    loose->next_attempt =
        loose->all.count + (crowded_ ? loose->all.count * 8 + 8 : loose->all.count / 4);
    if (candidates_.size() > 1) chosen = choose(2);
  }
  if (chosen == nullptr) return false;
  ++(chosen->requests->stream().src_port == response.src_port ? link.same_port_pairs
                                                              : link.other_port_pairs);
  join(*chosen, responder, Pairing::inferred);
  return true;
}

void Pairer::keep_loose(Flow& responder, const Packet& response, const OpcodeInfo& info,
                        Observation& seen) {
  if (!responder.loose()) responder.extras().loose = std::make_unique<LooseResponses>();
  LooseResponses& loose = *responder.loose();
  if (info.role == Role::read_response) {
    if (!loose.lane) {
      loose.lane = std::make_unique<PsnWindow>();
      loose.lane_start = response.psn;
    }
    PsnWindow& lane = *loose.lane;
    const Sequence sequence = lane.next + (response.psn - (loose.lane_start + lane.next));
    OldPacket old{.kind = OldPacket::misplaced, .first_sighting = true};
    if (sequence >= lane.next) {
      // Between READs lie the PSNs of other requests, so a jump to a First proves no gap.
      lane.skip(info.first ? sequence : lane.next, sequence, response, true);
      lane.append(response, sequence - 64, books_.budget);
    } else {
      old = lane.revisit(sequence, response, {}, books_.ledger);
    }
    if (old.kind == OldPacket::copy) {
      seen.marks |= mark::duplicate;
      return;
    }
    if (old.kind == OldPacket::late) seen.marks |= mark::out_of_order;
    if (old.kind == OldPacket::resend) {
      seen.marks |= mark::retransmission;
      loose.resends.add(response.moment(), 1 + old.also_resent);
      books_.ledger.totals.retransmitted_packets += 1 + old.also_resent;
    }
    if (old.first_sighting) loose.payload_bytes += response.payload_length;
  }

  const Syndrome syndrome{response.syndrome};
  if (syndrome.is_fatal() && !loose.fatal) loose.fatal = std::make_unique<Packet>(response);
  if (syndrome.is_rnr() || syndrome.is_sequence_nak()) {
    (syndrome.is_rnr() ? loose.rnr_naks : loose.sequence_naks).add(response.moment());
    std::vector<FlowId>& naks = responder.link->reverse->unclaimed_naks;
    if (naks.size() < most_unclaimed_naks &&
        std::find(naks.begin(), naks.end(), FlowId{responder.id}) == naks.end()) {
      naks.push_back(FlowId{responder.id});
    }
    // The sequence NAK behind an RNR NAK is part of it.
    if (syndrome.is_sequence_nak() && Syndrome{loose.latest.syndrome}.is_rnr() &&
        loose.latest.psn == response.psn) {
      --loose.sequence_naks.count;
      loose.all.add(response.moment());
      return;
    }
    loose.rivalled = false;
  }
  loose.all.add(response.moment());
  loose.latest = response;
}

void Pairer::join(Flow& a, Flow& b, Pairing how) {
  a.peer = &b;
  b.peer = &a;
  for (Flow* flow : {&a, &b}) {
    unlist(*flow);
    flow->by_handshake = how == Pairing::cm;
    flow->answers = flow->peer->requests.get();
    books_.facts.flows[flow->id].peer = flow->peer->id;
    if (!flow->requests) continue;
    Stream& stream = flow->requests->stream();
    if (stream.pairing == Pairing::unpaired) {
      stream.pairing = how;
      stream.src_qp = flow->peer->qp.dest_qp();
    }
    books_.facts.flows[flow->peer->id].answers = stream.id;
    if (flow->peer->loose()) adopt_loose(*flow->peer);
  }
}

void Pairer::separate(Flow& flow) {
  if (flow.peer == nullptr) return;
  flow.peer->by_handshake = flow.by_handshake = false;
  flow.peer->answers = flow.answers = nullptr;
  std::exchange(flow.peer, nullptr)->peer = nullptr;
}

void Pairer::adopt_loose(Flow& responder) {
  LooseResponses& loose = *responder.loose();
  StreamTracker& tracker = *responder.peer->requests;
  if (loose.all && tracker.fit(loose.latest, opcode_info(loose.latest.opcode)) != Fit::none) {
    Stream& stream = tracker.stream();
    stream.response_packets += loose.all.count;
    stream.payload_bytes += loose.payload_bytes;
    stream.retransmitted_packets += loose.resends.count;
    stream.naks += loose.sequence_naks.count + loose.rnr_naks.count;
    tracker.catch_up(loose.latest);
    const Syndrome syndrome{loose.latest.syndrome};
    Sightings& naks = syndrome.is_rnr() ? loose.rnr_naks : loose.sequence_naks;
    if (!syndrome.is_ack() && !syndrome.is_fatal() && naks) --naks.count;
    if (syndrome.is_fatal()) loose.fatal.reset();
    loose.all = {};
  }
  file_loose(responder, true);
}

void Pairer::file_loose(Flow& responder, bool orphaned) {
  LooseResponses& loose = *responder.loose();
  const auto file = [&](Sightings HostPairFacts::*into, const Sightings& some) {
    if (some) (responder.link->reverse->troubled().facts.*into).add(some);
  };
  if (orphaned) file(&HostPairFacts::orphan_responses, loose.all);
  file(&HostPairFacts::orphan_sequence_naks, loose.sequence_naks);
  file(&HostPairFacts::orphan_rnr_naks, loose.rnr_naks);
  file(&HostPairFacts::orphan_resends, loose.resends);
  if (loose.lane)
    books_.ledger.totals.reordered_packets += loose.lane->close(books_.budget).late.count;
  if (const auto& nak = loose.fatal) {
    books_.facts.fatal_naks.push_back({.moment = nak->moment(),
                                       .requester = nak->dst,
                                       .responder = nak->src,
                                       .code = Syndrome{nak->syndrome}.code(),
                                       .psn = nak->psn.value()});
  }
  scores_kept_ -= loose.misfits.size();
  responder.extras().loose.reset();
}

/// `responders` fit several of the link's streams. Which is whose is unknown, but how far they all
/// got is not.
void Pairer::settle_ambiguous(HostLink& link, const std::vector<Flow*>& responders) {
  const Psn origin = responders.front()->loose()->latest.psn;
  std::vector<std::int32_t> answered;
  answered.reserve(responders.size());
  for (const Flow* responder : responders)
    answered.push_back(responder->loose()->latest.psn - origin);
  std::sort(answered.begin(), answered.end(), std::greater{});

  std::vector<std::pair<std::int32_t, FlowId>> sent;
  for (const auto& [anchor, id] : link.unpaired) {
    const std::int32_t last = table_[id].requests->next_psn() - origin - 1;
    if (last >= answered.back() - search_ahead && last <= answered.front() + search_ahead)
      sent.emplace_back(last, id);
  }
  std::sort(sent.begin(), sent.end(), std::greater{});
  bool all_answered = sent.size() <= answered.size();
  for (std::size_t i = 0; all_answered && i < sent.size(); ++i)
    all_answered = answered[i] >= sent[i].first;
  for (const auto& [last, id] : sent) {
    table_[id].requests->stream().ambiguous = true;
    table_[id].requests->assume_acknowledged(origin + answered.front(), all_answered);
  }
}

void Pairer::finish() {
  std::vector<Flow*> waiting;
  for (FlowId id = 0; id < table_.size(); ++id) {
    if (table_[id].loose()) waiting.push_back(&table_[id]);
  }
  // The one that got furthest has the fewest candidates, and each pair made leaves the next fewer.
  std::stable_sort(waiting.begin(), waiting.end(), [](const Flow* a, const Flow* b) {
    return a->loose()->latest.psn.value() > b->loose()->latest.psn.value();
  });
  std::map<std::pair<Address, Address>, std::vector<Flow*>> ambiguous;
  for (bool again = true; again;) {
    again = false;
    ambiguous.clear();
    for (Flow* responder : waiting) {
      if (!responder->loose() || responder->peer != nullptr || !responder->loose()->all) continue;
      LooseResponses& loose = *responder->loose();
      std::vector<Flow*>& rivals = ambiguous[{responder->link->src, responder->link->dst}];
      if (rivals.size() < most_candidates) {
        gather(*responder, loose.latest, opcode_info(loose.latest.opcode));
        narrow_by_hints(*responder, loose.latest);
        if (candidates_.empty()) continue;
        score(loose);
        if (Flow* chosen = choose(1)) {
          join(*chosen, *responder, Pairing::inferred);
          again = waiting.size() <= most_candidates;
          continue;
        }
      }
      rivals.push_back(responder);
    }
  }
  for (auto& [hosts, responders] : ambiguous) {
    std::erase_if(responders,
                  [](const Flow* flow) { return !flow->loose() || flow->peer != nullptr; });
    if (responders.empty()) continue;
    settle_ambiguous(*responders.front()->link->reverse, responders);
    for (Flow* responder : responders) file_loose(*responder, false);
  }
  for (Flow* responder : waiting) {
    if (responder->loose()) file_loose(*responder, true);
  }
}

}  // namespace rdmascope
