#include "track/rc/loose_responses.h"

#include <algorithm>

#include "track/rc/stream_matching.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

constexpr std::size_t most_unclaimed_naks = 1'024;

/// READ responses show their own resends and copies, even without their requests.
OldPacket follow_read_response(ShardState& shard, const Direction& direction, LooseResponses& loose,
                               const Packet& response, const OpcodeInfo& info) {
  constexpr Sequence remembered = 64;
  if (!loose.window) {
    loose.window = std::make_unique<PsnWindow>(shard.history);
    loose.window_start = response.psn;
  }
  PsnWindow& window = *loose.window;
  const Sequence sequence = window.next() + (response.psn - (loose.window_start + window.next()));
  if (sequence < window.next())
    return window.revisit(sequence, response, {.hosts_doubled = direction.mostly_doubled()},
                          shard.output.notes);
  // Between READs lie the PSNs of other requests, so a jump to a First proves no gap.
  window.open_gap(info.first ? sequence : window.next(), sequence, response.moment(),
                  response.ip_id);
  window.append(response, sequence - remembered);
  return {.kind = OldPacket::misplaced, .first_sighting = true};
}

}  // namespace

LooseResponses& loose_of(Flow& responder) {
  if (!responder.loose()) responder.add_extras().loose = std::make_unique<LooseResponses>();
  return *responder.loose();
}

void keep_loose(ShardState& shard, Flow& responder, const Packet& response, const OpcodeInfo& info,
                Observation& seen) {
  LooseResponses& loose = loose_of(responder);
  if (info.role == Role::read_response) {
    const OldPacket old = follow_read_response(shard, *responder.direction, loose, response, info);
    seen.marks |= old.marks();
    if (old.kind == OldPacket::copy) return;
    if (old.resends() != 0) loose.resends.add(response.moment(), old.resends());
    shard.output.totals.retransmitted_packets += old.resends();
    if (old.first_sighting) loose.payload_bytes += response.payload_length;
  }
  loose.all.add(response.moment());

  const Syndrome syndrome{response.syndrome};
  if (syndrome.is_fatal() && !loose.fatal) {
    loose.fatal = {.moment = response.moment(),
                   .requester = response.dst,
                   .responder = response.src,
                   .code = syndrome.code(),
                   .psn = response.psn.value()};
  }
  if (syndrome.is_rnr() || syndrome.is_sequence_nak()) {
    (syndrome.is_rnr() ? loose.rnr_naks : loose.sequence_naks).add(response.moment());
    std::vector<Flow*>& naks = responder.direction->reverse->unclaimed_naks;
    if (naks.size() < most_unclaimed_naks &&
        std::find(naks.begin(), naks.end(), &responder) == naks.end())
      naks.push_back(&responder);
    // The sequence NAK behind an RNR NAK is part of it.
    if (syndrome.is_sequence_nak() && Syndrome{loose.latest->syndrome}.is_rnr() &&
        loose.latest->psn == response.psn) {
      --loose.sequence_naks.count;
      return;
    }
    loose.rivalled = false;
  }
  loose.latest = {response, 0};
}

void adopt_loose(ShardState& shard, Flow& responder) {
  LooseResponses& loose = *responder.loose();
  RcStream& stream = *responder.answers;
  const Packet& latest = *loose.latest;
  if (loose.all && fit_of(stream, latest, opcode_info(latest.opcode)) != Fit::none) {
    stream.adopt({.packets = loose.all.count,
                  .response_packets = loose.all.count,
                  .payload_bytes = loose.payload_bytes,
                  .retransmitted_packets = loose.resends.count,
                  .naks = loose.sequence_naks.count + loose.rnr_naks.count});
    stream.catch_up(latest);
    const Syndrome syndrome{latest.syndrome};
    Sightings& naks = syndrome.is_rnr() ? loose.rnr_naks : loose.sequence_naks;
    if (!syndrome.is_ack() && !syndrome.is_fatal() && naks) --naks.count;
    if (syndrome.is_fatal()) loose.fatal.reset();
    loose.all = {};
  }
  file_loose(shard, responder, true);
}

void describe_loose(const LooseResponses& loose, bool orphaned, HostPairFacts& facts) {
  const auto add = [](Sightings& into, const Sightings& some) {
    if (some) into.add(some);
  };
  if (orphaned) add(facts.orphan_responses, loose.all);
  add(facts.orphan_sequence_naks, loose.sequence_naks);
  add(facts.orphan_rnr_naks, loose.rnr_naks);
  add(facts.orphan_resends, loose.resends);
}

void file_loose(ShardState& shard, Flow& responder, bool orphaned) {
  const std::unique_ptr<LooseResponses> loose = std::move(responder.extras->loose);
  Direction& requests = *responder.direction->reverse;
  if ((orphaned && loose->all) || loose->sequence_naks || loose->rnr_naks || loose->resends)
    describe_loose(*loose, orphaned, requests.note_anomaly());
  if (loose->window)
    shard.output.totals.reordered_packets += loose->window->unsettled().late_originals.count;
  if (loose->fatal) shard.output.on_event(*loose->fatal);
  shard.pairing_scores -= loose->misfits.size();
  std::erase(requests.unclaimed_naks, &responder);
}

}  // namespace rdmascope
