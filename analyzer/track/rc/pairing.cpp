#include "track/rc/pairing.h"

#include <algorithm>
#include <map>

#include "model/known_connections.h"
#include "track/rc/loose_responses.h"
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
  if (flow.listed) flow.direction->unpaired.erase({flow.anchor.value(), flow.number});
  flow.listed = false;
}

void Pairer::on_unpaired_request(Flow& flow, const Packet& packet) {
  if (flow.requests->requests().next() == 0) on_first_request(*flow.direction, packet);
  if (!flow.listed || packet.psn - flow.anchor > anchor_step) {
    unlist(flow);
    flow.listed = true;
    flow.anchor = packet.psn;
    flow.direction->unpaired[{packet.psn.value(), flow.number}] = &flow;
  }
  if (flow.direction->unclaimed_naks.empty()) return;
  const RequestWindow& requests = flow.requests->requests();
  if (requests.sequence_of(packet.psn) <
      std::min(flow.requests->recovery().replay.cursor, requests.next()))
    claim_nak(flow, packet);
}

/// A stream that goes back to just the PSN that a NAK named is the one that the NAK was for.
void Pairer::claim_nak(Flow& flow, const Packet& request) {
  std::vector<Flow*>& naks = flow.direction->unclaimed_naks;
  std::erase_if(
      naks, [](const Flow* each) { return Syndrome{each->loose()->latest->syndrome}.is_ack(); });
  const auto names_it = [&](const Flow* each) { return each->loose()->latest->psn == request.psn; };
  const auto first = std::find_if(naks.begin(), naks.end(), names_it);
  if (first == naks.end()) return;
  Flow& responder = **first;
  LooseResponses& loose = *responder.loose();
  const bool alone = std::count_if(naks.begin(), naks.end(), names_it) == 1 && !loose.rivalled;
  for (const Flow* each : naks) each->loose()->rivalled |= !alone && names_it(each);
  naks.erase(first);
  if (alone) return join(flow, responder, Pairing::inferred);
  // Which of several like NAKs is its own does not matter to the diagnosis.
  flow.requests->catch_up(*loose.latest);
  Sightings& counted =
      Syndrome{loose.latest->syndrome}.is_rnr() ? loose.rnr_naks : loose.sequence_naks;
  if (counted) --counted.count;
}

void Pairer::gather(const Flow& responder, const Packet& response, const OpcodeInfo& info) {
  candidates_.clear();
  crowded_ = false;
  const auto& unpaired = responder.direction->reverse->unpaired;
  const bool look_at_all = unpaired.size() <= few_flows;
  const bool many_streams = responder.direction->reverse->streams_opened > few_flows;
  const bool same_port_only = responder.direction->reverse->psns_mislead();
  const bool is_ack = info.role == Role::acknowledge && Syndrome{response.syndrome}.is_ack();
  const Psn from = response.psn + -(2 * anchor_step);
  auto entry = unpaired.lower_bound({from.value(), 0});
  for (std::size_t step = 0; step < unpaired.size(); ++step, ++entry) {
    if (entry == unpaired.end()) entry = unpaired.begin();
    const std::int32_t distance = Psn{entry->first.first} - from;
    if (!look_at_all && (distance < 0 || distance > 2 * anchor_step + search_ahead)) break;
    crowded_ = step == most_candidates;
    if (crowded_) break;
    // Only a READ takes a stream far from its anchor, and an ACK does not answer one.
    if (is_ack && std::abs(Psn{entry->first.first} - response.psn) > out_of_reach) continue;
    Flow& flow = *entry->second;
    if (flow.qp.vni() != responder.qp.vni()) continue;
    const bool other_port = flow.requests->identity().src_port != response.src_port;
    if (same_port_only && other_port) continue;
    const Fit fit = fit_of(*flow.requests, response, info);
    if (fit == Fit::none) continue;
    // Among many streams some lie near any PSN by chance, and only a shared port says otherwise.
    const bool may_be_chance = many_streams && response.carrier == Carrier::roce_v2 && other_port;
    const auto was_in_running = [&] {
      return responder.loose() != nullptr && responder.loose()->misfits.contains(flow.number);
    };
    if (fit == Fit::exact || (!responder.mispaired && (!may_be_chance || was_in_running())))
      candidates_.push_back({&flow, fit, 0});
  }
  responder.direction->reverse->psns_overlap |= many_streams || candidates_.size() > 1;
}

void Pairer::narrow_by_hints(const Flow& responder, const Packet& response) {
  if (candidates_.size() > 1) {
    prefer(candidates_,
           [&](const Candidate& each) { return each.flow->qp.vlan() == responder.qp.vlan(); });
  }
  const bool same_port =
      response.carrier == Carrier::roce_v2 && prefer(candidates_, [&](const Candidate& each) {
        return each.flow->requests->identity().src_port == response.src_port;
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
    const auto known = loose.misfits.find(candidate.flow->number);
    const int before = known != loose.misfits.end() ? known->second : loose.attempts;
    candidate.misfits = std::min(before + (candidate.fit == Fit::near ? 1 : 0), 255);
    if (known != loose.misfits.end()) {
      known->second = candidate.misfits;
    } else if (shard_.pairing_scores < most_scores) {
      loose.misfits[candidate.flow->number] = candidate.misfits;
      ++shard_.pairing_scores;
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

void Pairer::try_to_pair(Flow& responder, const Packet& response, const OpcodeInfo& info) {
  Direction& direction = *responder.direction->reverse;
  LooseResponses* loose = responder.loose();
  if (direction.unpaired.empty() || (loose != nullptr && loose->all.count < loose->next_attempt))
    return;
  gather(responder, response, info);
  // Of the streams whose PSNs fit, the hosts' own lists of QPs know which one it is.
  if (const KnownConnections* known = shard_.output.connections.get()) {
    const bool listed = prefer(candidates_, [&](const Candidate& each) {
      return known->joins(response.dst, response.dest_qp, response.src, each.flow->qp.dest_qp());
    });
    if (listed && candidates_.size() == 1)
      return join(*candidates_[0].flow, responder, Pairing::inferred);
  }
  narrow_by_hints(responder, response);
  if (candidates_.empty()) return;

  // A lone candidate must fit outright, or keep being the only one near.
  const Candidate& lone = candidates_.front();
  const bool same_port = lone.flow->requests->identity().src_port == response.src_port;
  const bool odd_port = !same_port && (direction.same_port_pairs > direction.other_port_pairs ||
                                       (direction.psns_overlap && direction.ports_match()));
  // From mid-stream, an ACK of an earlier PSN may be for a QP that has not shown itself yet.
  const bool only_choice = direction.streams_opened == 1 && (same_port || lone.fit != Fit::earlier);
  const bool beyond_doubt = !odd_port && (lone.fit == Fit::exact || only_choice);
  const bool unlikely = !same_port && direction.psns_overlap && direction.ports_match();
  const bool patient = loose != nullptr && loose->attempts >= (unlikely ? 16 : 3);
  Flow* chosen =
      candidates_.size() == 1 && !crowded_ && (beyond_doubt || patient) ? lone.flow : nullptr;
  if (chosen == nullptr) {
    loose = &loose_of(responder);
    score(*loose);
    // Looking at many candidates is dear, so look less and less often.
    loose->next_attempt =
        loose->all.count + (crowded_ ? loose->all.count * 8 + 8 : loose->all.count / 4);
    if (candidates_.size() > 1 && (patient || !unlikely)) chosen = choose(2);
  }
  if (chosen == nullptr) return;
  const bool ports_differ = chosen->requests->identity().src_port != response.src_port;
  ++(ports_differ ? direction.other_port_pairs : direction.same_port_pairs);
  join(*chosen, responder, Pairing::inferred);
  responder.on_trial = ports_differ && !unlikely;
  if (responder.on_trial && direction.first_trials.size() < few_flows)
    direction.first_trials.emplace_back(response.src_port, &responder);
}

/// Among streams with like PSNs, only the order of a request and its response picks one out. Where
/// responses often come first, that choice had no ground.
void Pairer::review(Flow& responder) {
  Direction& direction = *responder.direction->reverse;
  if (!direction.psns_overlap || responder.answers == nullptr) return;
  const RequestWindow& requests = responder.answers->requests();
  const bool refuted = requests.acked_early() >= std::max<Sequence>(8, requests.next() / 8);
  if (direction.ports_match()) {
    if (undo(responder)) --direction.other_port_pairs;
  } else if (refuted || direction.psns_mislead()) {
    if (undo(responder)) ++direction.refuted_pairs;
  }
}

/// A stream has shown itself. If the capture began late, its responses may have come first, and
/// been given to a sibling.
void Pairer::on_first_request(Direction& direction, const Packet& request) {
  constexpr std::int32_t alike = 1'024;
  const Psn previous = std::exchange(direction.latest_first_psn, request.psn);
  direction.psns_overlap |=
      direction.streams_opened > 1 && std::abs(request.psn - previous) < alike;
  if (request.psn.value() == 0) return;
  for (const auto& [port, responder] : direction.first_trials) {
    if (port != request.src_port || responder->answers == nullptr ||
        std::abs(request.psn - responder->answers->requests().next_psn()) >= alike) {
      continue;
    }
    if (undo(*responder)) --direction.other_port_pairs;
    return;
  }
}

bool Pairer::undo(Flow& responder) {
  // A stream that went back to resend has acted on these responses.
  const auto has_recovered = [](const RcStream* each) {
    return each != nullptr && each->recovery().has_begun();
  };
  if (has_recovered(responder.answers) || has_recovered(responder.requests)) return false;
  responder.mispaired = true;
  for (Flow* flow : {&responder, responder.peer}) {
    table_.touch(*flow);
    if (flow->requests != nullptr) flow->requests->forget_responses();
  }
  separate(responder);
  return true;
}

void Pairer::join(Flow& a, Flow& b, Pairing how) {
  if (a.peer != &b) {
    separate(a);
    separate(b);
  }
  table_.touch(a);
  table_.touch(b);
  a.peer = &b;
  b.peer = &a;
  a.answers = b.requests;
  b.answers = a.requests;
  for (Flow* flow : {&a, &b}) {
    unlist(*flow);
    flow->by_handshake = how == Pairing::cm;
    if (flow->requests == nullptr) continue;
    flow->requests->set_paired(how, flow->peer->qp.dest_qp(), flow->peer->pkey);
    if (flow->peer->loose()) adopt_loose(shard_, *flow->peer);
  }
}

void Pairer::separate(Flow& flow) {
  if (flow.peer == nullptr) return;
  flow.peer->by_handshake = flow.by_handshake = false;
  for (Flow* each : {&flow, flow.peer}) {
    if (!each->on_trial) continue;
    each->on_trial = false;
    std::erase_if(each->direction->reverse->first_trials,
                  [&](const auto& trial) { return trial.second == each; });
  }
  flow.peer->answers = flow.answers = nullptr;
  std::exchange(flow.peer, nullptr)->peer = nullptr;
}

/// `responders` fit several of the streams of one direction. Which is whose is unknown, but how far
/// they all got is not.
void Pairer::settle_ambiguous(Direction& direction, const std::vector<Flow*>& responders) {
  const Psn origin = responders.front()->loose()->latest->psn;
  std::vector<std::int32_t> answered;
  answered.reserve(responders.size());
  for (const Flow* responder : responders)
    answered.push_back(responder->loose()->latest->psn - origin);
  std::sort(answered.begin(), answered.end(), std::greater{});

  std::vector<std::pair<std::int32_t, RcStream*>> sent;
  for (const auto& [anchor, flow] : direction.unpaired) {
    const std::int32_t last = flow->requests->requests().next_psn() - origin - 1;
    if (last >= answered.back() - search_ahead && last <= answered.front() + search_ahead)
      sent.emplace_back(last, flow->requests);
  }
  std::stable_sort(sent.begin(), sent.end(), [](auto& a, auto& b) { return a.first > b.first; });
  bool all_answered = sent.size() <= answered.size();
  for (std::size_t i = 0; all_answered && i < sent.size(); ++i)
    all_answered = answered[i] >= sent[i].first;
  for (const auto& [last, stream] : sent)
    stream->set_ambiguous(origin + answered.front(), all_answered);
  if (all_answered || sent.size() != answered.size()) return;
  // However they are matched, the same number of packets is left waiting.
  for (std::size_t i = 0; i < sent.size(); ++i)
    sent[i].second->assume_answered(origin + answered[i], direction.last_answer().time);
}

void Pairer::settle(std::span<Flow* const> flows) {
  // Pairing can run both ways, so the flows of two hosts are settled together.
  std::map<HostPair, std::vector<Flow*>> by_hosts;
  for (Flow* flow : flows) {
    if (flow->on_trial) review(*flow);
    if (flow->loose())
      by_hosts[std::minmax(flow->direction->src, flow->direction->dst)].push_back(flow);
  }
  for (auto& [hosts, waiting] : by_hosts) settle_between(waiting);
}

void Pairer::settle_between(std::vector<Flow*>& waiting) {
  // The one that got furthest has the fewest candidates, and each pair made leaves the next fewer.
  std::stable_sort(waiting.begin(), waiting.end(), [](const Flow* a, const Flow* b) {
    return a->loose()->latest->psn.value() > b->loose()->latest->psn.value();
  });
  std::map<HostPair, std::vector<Flow*>> ambiguous;
  for (bool again = true; again;) {
    again = false;
    ambiguous.clear();
    for (Flow* responder : waiting) {
      if (!responder->loose() || responder->peer != nullptr || !responder->loose()->all) continue;
      LooseResponses& loose = *responder->loose();
      std::vector<Flow*>& rivals =
          ambiguous[{responder->direction->src, responder->direction->dst}];
      if (rivals.size() < most_candidates) {
        gather(*responder, *loose.latest, opcode_info(loose.latest->opcode));
        narrow_by_hints(*responder, *loose.latest);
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
    settle_ambiguous(*responders.front()->direction->reverse, responders);
    for (Flow* responder : responders) file_loose(shard_, *responder, false);
  }
  for (Flow* responder : waiting) {
    if (responder->loose()) file_loose(shard_, *responder, true);
  }
}

}  // namespace rdmascope
