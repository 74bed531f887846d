#include "analysis/path/segment_tracker.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "wire/infiniband/bth.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

Duty duty_of(const Packet& packet, const Observation& seen) {
  if (packet.kind == PacketKind::tcp)
    return seen.stream == no_stream ? Duty::bystander : Duty::iwarp_segment;
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.role == Role::cnp) return Duty::cnp;
  if (info.role == Role::unknown ||
      (info.transport != Transport::rc && info.transport != Transport::xrc)) {
    return Duty::unreliable;
  }
  if (info.role == Role::request) return Duty::request;
  if (info.role == Role::read_response) return Duty::read_response;
  const Syndrome syndrome{packet.syndrome};
  if (syndrome.is_ack()) return Duty::acknowledgement;
  return syndrome.is_sequence_nak() ? Duty::sequence_nak : Duty::other_nak;
}

FlowKind kind_of(Duty duty) {
  if (duty == Duty::bystander || duty == Duty::iwarp_segment) return FlowKind::tcp;
  if (duty == Duty::request || duty == Duty::unreliable) return FlowKind::requests;
  return duty == Duty::cnp ? FlowKind::cnps : FlowKind::responses;
}

Passage passage_of(const Packet& packet, const Observation& seen) {
  const bool native = packet.carrier == Carrier::infiniband;
  const bool tcp = packet.kind == PacketKind::tcp;
  const std::uint8_t* header = packet.data + packet.transport_at;
  // InfiniBand has the FECN bit where IP has CE, and every packet may be marked.
  const Ecn ecn = !native ? packet.ecn() : packet.fecn ? Ecn::congested : Ecn::ect0;
  return {.moment = packet.moment(),
          .stream = seen.stream,
          .sequence = tcp ? load_be32(header + 4) : packet.psn.value(),
          .acknowledged = tcp ? load_be32(header + 8) : 0,
          .payload_length = packet.payload_length,
          .wire_length = packet.wire_length,
          .duty = duty_of(packet, seen),
          .dscp = packet.dscp(),
          .ecn = static_cast<std::uint8_t>(ecn),
          .pcp_or_sl = packet.pcp_or_sl,
          .ttl = packet.ttl,
          .tagged = packet.tagged,
          .native = native,
          .has_traffic_class = packet.network_at != Packet::absent,
          .icrc_good = packet.icrc == CrcStatus::good,
          // A mirror may rewrite headers in its copy alone.
          .icrc_bad = packet.icrc == CrcStatus::bad && !packet.mirrored,
          .copy = seen.has(mark::duplicate),
          .resent = seen.has(mark::retransmission),
          .headers_cut = packet.headers_cut};
}

std::int64_t sign_of(std::int64_t value) { return std::clamp<std::int64_t>(value, -1, 1); }

}  // namespace

SegmentTracker::SegmentTracker(const ClockAlignment& clocks, FingerprintDepth depth)
    : depth_{depth},
      tally_{.clocks = clocks},
      matcher_{clocks, *this},
      watchers_{
          FateWatcher{[this](const Unmatched& packet, Fate fate) { on_fate(0, packet, fate); }},
          FateWatcher{[this](const Unmatched& packet, Fate fate) { on_fate(1, packet, fate); }}},
      flows_refused_{&path_flow_limit} {}

void SegmentTracker::add(int side, const Packet& packet, const Observation& seen) {
  if (!is_traceable(packet)) return;
  Passage passage = passage_of(packet, seen);
  const std::optional<std::uint32_t> flow = flow_of(packet, passage.duty);
  if (!flow) return;
  FlowTally& tally = tally_.flows[*flow];
  ++tally.seen[side];
  // A mirror that doubles a flow would upset the counts by which twins are paired. A rare copy
  // does take part, as it may be a resend that the engine mistook.
  if (passage.copy && 100 * ++tally.copies[side] > 45 * tally.seen[side]) {
    ++only_at(side, *flow).copies;
    return;
  }
  passage.fingerprint = fingerprint(packet, depth_);
  passage.aligned_time = tally_.clocks.aligned(side, packet.time);
  passage.resent |= repeats_handshake(side, *flow, packet);
  passage.flow = *flow;
  passage.direction = tally.direction;
  matcher_.add(side, passage);
}

/// The connection manager gives a retry a new PSN, so only its transaction ID shows the repeat.
bool SegmentTracker::repeats_handshake(int side, std::uint32_t flow, const Packet& packet) {
  constexpr std::size_t most_remembered = 65'536;
  if (packet.kind != PacketKind::rdma || !is_management_qp(packet.dest_qp)) return false;
  const Bytes datagram = mad::in(packet);
  if (datagram.empty() || read<mad::management_class>(datagram.data()) != mad::connection_manager)
    return false;
  if (handshakes_.size() >= most_remembered) handshakes_.clear();
  return !handshakes_
              .emplace(side, flow, read<mad::transaction_id>(datagram.data()),
                       read<mad::attribute>(datagram.data()))
              .second;
}

std::optional<std::uint32_t> SegmentTracker::flow_of(const Packet& packet, Duty duty) {
  const FlowKind kind = kind_of(duty);
  const auto ports = [](std::uint32_t src, std::uint32_t dst) { return src << 16 | dst; };
  const FlowKey key{
      packet.src, packet.dst, kind,
      kind == FlowKind::tcp ? ports(packet.src_port, packet.dst_port) : packet.dest_qp};
  if (const auto known = flows_.find(key); known != flows_.end()) return known->second;
  // Other TCP is only a help, and must not crowd RDMA out.
  if (duty == Duty::bystander && flows_.size() >= path_flow_limit.value / 8) return std::nullopt;
  if (flows_.size() >= path_flow_limit.value) {
    if (flows_refused_.times++ == 0) flows_refused_.first = packet.moment();
    return std::nullopt;
  }
  const std::uint32_t flow = add_flow(key);
  if (kind == FlowKind::tcp) {
    const std::uint32_t opposite =
        add_flow({packet.dst, packet.src, kind, ports(packet.dst_port, packet.src_port)});
    tally_.flows[flow].opposite = opposite;
    tally_.flows[opposite].opposite = flow;
  }
  return flow;
}

std::uint32_t SegmentTracker::add_flow(const FlowKey& key) {
  const auto& [src, dst, kind, target] = key;
  if (!directions_.contains({src, dst})) {
    directions_[{dst, src}] = tally_.directions.size() + 1;
    directions_[{src, dst}] = tally_.directions.size();
    tally_.directions.push_back({src, dst});
    tally_.directions.push_back({dst, src});
  }
  tally_.flows.push_back(
      {directions_[{src, dst}], kind == FlowKind::tcp ? target & 0xffff : target, kind});
  return flows_[key] = tally_.flows.size() - 1;
}

UnmatchedTally& SegmentTracker::only_at(int side, std::uint32_t flow) {
  std::unique_ptr<UnmatchedTally>& tally = tally_.flows[flow].only_at[side];
  if (!tally) tally = std::make_unique<UnmatchedTally>();
  return *tally;
}

void SegmentTracker::on_match(const Passage& at_0, const Passage& at_1, bool sure) {
  DirectionTally& direction = tally_.directions[at_0.direction];
  ++direction.matched;
  direction.ttl_votes += sign_of(at_0.ttl - at_1.ttl);
  if (sure) note_delay(at_0, at_1);
  if ((at_0.duty == Duty::bystander && at_1.duty == Duty::bystander) || at_0.copy || at_1.copy)
    return;
  ++tally_.flows[at_0.flow].matched;
  direction.requests += kind_of(at_0.duty) == FlowKind::requests ? 1 : 0;
  direction.largest_matched = std::max(direction.largest_matched, at_0.wire_length);
  direction.corrupt_at[0] += at_0.icrc_bad && at_1.icrc_good ? 1 : 0;
  direction.corrupt_at[1] += at_1.icrc_bad && at_0.icrc_good ? 1 : 0;
  note_changes(at_0, at_1);
}

void SegmentTracker::note_delay(const Passage& at_0, const Passage& at_1) {
  constexpr std::size_t most_delays = 65'536;
  constexpr Nanos longest_delay = 60 * second;
  const Nanos delay = at_1.aligned_time - at_0.aligned_time;
  if (std::abs(delay) > longest_delay) return;
  // Of two packets in opposite directions, the one that runs from side 0 to side 1 shows the
  // greater difference, whatever the clocks say. They are close in time, so drift does not matter
  // either.
  DirectionTally& direction = tally_.directions[at_0.direction];
  direction.fresh_delay = delay;
  if (const auto opposite =
          std::exchange(tally_.directions[at_0.direction ^ 1].fresh_delay, std::nullopt)) {
    direction.time_votes += sign_of(delay - *opposite);
  }

  if (at_0.duty == Duty::bystander || at_0.fingerprint > highest_delay_kept_) return;
  tally_.delays.push_back({at_0.fingerprint, at_0.direction, {at_0.aligned_time, delay}});
  if (tally_.delays.size() < most_delays) return;
  highest_delay_kept_ /= 2;
  std::erase_if(tally_.delays, [this](const DirectionDelay& kept) {
    return kept.fingerprint > highest_delay_kept_;
  });
}

void SegmentTracker::note_changes(const Passage& at_0, const Passage& at_1) {
  bool changed = false;
  const auto compare = [&](Marking marking, std::uint8_t value_0, std::uint8_t value_1) {
    if (value_0 == value_1) return;
    changed = true;
    std::array<Sightings, 2>& frames =
        tally_.directions[at_0.direction].changes[{marking, value_0, value_1}];
    frames[0].add(at_0.moment);
    frames[1].add(at_1.moment);
  };
  if (at_0.has_traffic_class && at_1.has_traffic_class)
    compare(Marking::dscp, at_0.dscp, at_1.dscp);
  // A missing tag says nothing: NICs and mirrors strip them.
  if (at_0.tagged && at_1.tagged) compare(Marking::pcp, at_0.pcp_or_sl, at_1.pcp_or_sl);
  if (at_0.native && at_1.native) compare(Marking::service_level, at_0.pcp_or_sl, at_1.pcp_or_sl);
  tally_.directions[at_0.direction].remarked += changed ? 1 : 0;
  compare(Marking::ecn, at_0.ecn, at_1.ecn);
}

void SegmentTracker::on_decided(int side, const Passage& passage, PassageMatcher::Outcome outcome) {
  if (passage.duty == Duty::bystander) return;
  const bool unmatched = outcome == PassageMatcher::Outcome::unmatched;
  if (passage.copy) {
    if (unmatched) ++only_at(side, passage.flow).copies;
    return;
  }
  tally_.outside_overlap += outcome == PassageMatcher::Outcome::outside_overlap ? 1 : 0;
  if (unmatched && kind_of(passage.duty) == FlowKind::requests)
    ++tally_.directions[passage.direction].lone_requests[side];
  if (unmatched && passage.resent) ++only_at(side, passage.flow).resent;
  watchers_[side].add(passage, unmatched, tally_.flows[passage.flow].opposite);
}

void SegmentTracker::on_fate(int side, const Unmatched& packet, Fate fate) {
  UnmatchedTally& tally = only_at(side, packet.flow);
  if (fate == Fate::arrived) {
    ++tally.arrived;
    return;
  }
  (fate == Fate::lost     ? tally.lost
   : fate == Fate::untold ? tally.untold
                          : tally.unheeded)
      .add(packet.moment);
  tally.smallest_lost = std::min(tally.smallest_lost, packet.wire_length);
}

SegmentTally SegmentTracker::finish(std::vector<LimitReached>& limits) {
  for (FateWatcher& watcher : watchers_) watcher.finish();
  if (flows_refused_.times > 0) limits.push_back(flows_refused_);
  if (matcher_.first_hurried().frame != 0)
    limits.push_back({&path_look_ahead_limit, matcher_.first_hurried(), 1});
  return std::move(tally_);
}

}  // namespace rdmascope
