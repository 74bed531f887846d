#include "track/rc/transport_tracker.h"

#include <algorithm>

#include "track/rc/loose_responses.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// Whether a packet with a bad CRC still has a PSN that can be believed.
bool has_plausible_psn(const Flow& flow, const Packet& packet, const OpcodeInfo& info) {
  constexpr int reach = 64;
  const RcStream* stream = info.role == Role::request ? flow.requests : flow.answers;
  if (info.role == Role::acknowledge || stream == nullptr) return false;
  if (info.role == Role::read_response) return fit_of(*stream, packet, info) == Fit::exact;
  const int ahead = packet.psn - stream->requests().next_psn();
  return ahead <= reach && (ahead >= -reach || stream->recovery().active());
}

/// Whether the responder had no reason to send this ACK or NAK twice.
bool is_sent_once(const Flow& responder, const Packet& packet) {
  const Syndrome syndrome{packet.syndrome};
  const RcStream* stream = responder.answers;
  if (stream == nullptr) return !syndrome.is_ack() && !syndrome.is_rnr();
  const Sequence sequence = stream->requests().sequence_of(packet.psn);
  if (!syndrome.is_ack()) return stream->recovery().wanted() == sequence;
  return !stream->recovery().active() &&
         (sequence + 1 >= stream->requests().next() || responder.direction->reverse->copies != 0);
}

[[gnu::noinline]] void count_copy(Direction& direction, const Packet& packet) {
  ++direction.copies;
  direction.note_anomaly().copies.add(packet.moment());
  direction.copy_filter.expect_copies();
  direction.reverse->copy_filter.expect_copies();
}

}  // namespace

Flow* TransportTracker::on_packet(const Packet& packet, const OpcodeInfo& info, Observation& seen,
                                  Flow* likely) {
  const bool datagram = info.transport == Transport::ud;
  if (datagram && is_management_qp(packet.dest_qp)) [[unlikely]] {
    on_management(packet, seen);
    return nullptr;
  }
  Flow* flow = likely;
  if (flow == nullptr || !flow->takes(packet, datagram)) [[unlikely]] {
    flow = find_flow(packet, info);
    if (flow == nullptr) return nullptr;
  }
  table_.touch(*flow);
  if (!flow->ids_vary) flow->ids_vary = packet.ip_id != flow->first_ip_id;
  if (!flow->had_good_crc && packet.icrc == CrcStatus::good && !packet.damaged()) [[unlikely]]
    flow->had_good_crc = flow->direction->had_good_crc = true;

  if (info.role == Role::unknown || info.role == Role::cnp || datagram ||
      info.transport == Transport::rd || packet.payload_at == Packet::absent) [[unlikely]] {
    on_unsequenced(*flow, packet, info, seen);
  } else if (packet.damaged() && flow->had_good_crc && !has_plausible_psn(*flow, packet, info))
      [[unlikely]] {
    // Its receiver will discard it, so it may have any PSN and acknowledges nothing.
    is_copy(*flow, packet, seen, [] { return true; });
  } else {
    if (!info.last) flow->mtu = packet.payload_length;
    if (info.role == Role::request) {
      flow = on_request(flow, packet, info, seen);
    } else {
      on_response(*flow, packet, info, seen);
    }
  }
  if (seen.has(mark::duplicate)) [[unlikely]] {
    count_copy(*flow->direction, packet);
  } else {
    ++flow->direction->rdma_packets;
  }
  return flow;
}

Flow* TransportTracker::find_flow(const Packet& packet, const OpcodeInfo& info) {
  const FlowKey key = FlowKey::of(packet, info.transport == Transport::ud);
  Flow* flow = table_.find(key);
  return flow != nullptr ? flow : open_flow(packet, info, key);
}

Flow* TransportTracker::on_request(Flow* flow, const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  if (flow->requests == nullptr || packet.psn != flow->requests->requests().next_psn() ||
      flow->held()) [[unlikely]] {
    Flow* taker = flow;
    if (!on_unexpected_request(taker, packet, info, seen)) return taker;
    flow = taker;
  }
  if (flow->peer == nullptr && flow->requests->reliable())
    pairer_.on_unpaired_request(*flow, packet);
  flow->requests->on_request(packet, info, seen);
  return flow;
}

void TransportTracker::on_response(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                   Observation& seen) {
  if (flow.on_trial) [[unlikely]]
    pairer_.review(flow);
  RcStream* stream = flow.answers;
  if (info.role == Role::acknowledge) {
    if (is_copy(flow, packet, seen, [&] { return is_sent_once(flow, packet); })) {
      if (stream != nullptr) seen.stream = stream->id();
      return;
    }
    if (!Syndrome{packet.syndrome}.is_ack()) count_nak(packet);
  }
  if (stream == nullptr || flows_in_doubt_ != 0 || !is_within_reach(*stream, packet.psn))
      [[unlikely]]
    stream = find_requests(flow, packet, info);
  if (stream != nullptr) {
    stream->on_response(packet, info, seen);
  } else {
    keep_loose(shard_, flow, packet, info, seen);
  }
  flow.direction->last_response = packet.moment();
}

RcStream* TransportTracker::find_requests(Flow& responder, const Packet& response,
                                          const OpcodeInfo& info) {
  resolve_doubts(responder, response, info);
  // The QP number has been reused, or the pairing was wrong.
  if (responder.answers != nullptr && !is_within_reach(*responder.answers, response.psn)) {
    responder.answers->on_response_out_of_reach(response);
    report(*responder.peer);
    Pairer::separate(responder);
  }
  if (responder.peer == nullptr) pairer_.try_to_pair(responder, response, info);
  return responder.answers;
}

void TransportTracker::count_nak(const Packet& packet) {
  const Syndrome syndrome{packet.syndrome};
  Totals& totals = shard_.output.totals;
  totals.sequence_naks += syndrome.is_sequence_nak() ? 1 : 0;
  totals.rnr_naks += syndrome.is_rnr() ? 1 : 0;
  totals.fatal_naks += syndrome.is_fatal() ? 1 : 0;
}

void TransportTracker::mark_copy(const Packet& packet, FrameNumber original, Observation& seen) {
  seen.marks |= mark::duplicate;
  if (FrameLog* log = shard_.output.notes)
    log->set(packet.frame, &FrameNote::original_or_in_flight, original);
}

void TransportTracker::on_unsequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                      Observation& seen) {
  ShardOutput& output = shard_.output;
  const bool datagram = info.transport == Transport::ud;
  if (info.role == Role::cnp && flow.peer != nullptr) {
    if (const RcStream* slowed = flow.answers != nullptr ? flow.answers : flow.requests)
      seen.stream = slowed->id();
  }
  if (flow.datagrams) seen.stream = flow.datagrams->id();
  if (is_copy(flow, packet, seen, [&] { return datagram; })) return;
  if (info.role == Role::unknown) ++output.totals.unknown_opcodes;
  if (info.transport == Transport::rd) ++output.totals.rd_or_dc_packets;
  if (!datagram) return;
  if (!flow.datagrams) flow.datagrams = std::make_unique<DatagramStream>(output, packet);
  seen.stream = flow.datagrams->id();
  flow.datagrams->add(packet);
}

void TransportTracker::on_management(const Packet& packet, Observation& seen) {
  Direction* direction = table_.direction(packet.src, packet.dst, packet.moment());
  if (direction == nullptr) return;
  const Bytes datagram = mad::in(packet);
  // A subnet manager's PSNs may all be 0, so the datagram's own header must tell it from others.
  std::uint64_t scope = FlowKey::of(packet, true).hash();
  for (std::size_t at = 0; at + 8 <= std::min<std::size_t>(datagram.size(), 32); at += 8)
    scope = mix(scope, load_le<std::uint64_t>(&datagram[at]));
  const FrameNumber original =
      direction->copy_filter.original_of(packet, CopyFilter::signature_of(packet, scope), [&] {
        return CopyFilter::Grounds{packet.ip_id > 1, true, direction->mostly_doubled()};
      });
  if (original != 0) {
    mark_copy(packet, original, seen);
    return count_copy(*direction, packet);
  }
  constexpr std::size_t handshake_ids_end = mad::layout.size + 8;
  if (packet.cut && packet.dest_qp == 1 && datagram.size() < handshake_ids_end)
    ++direction->note_anomaly().cut_handshakes;
  if (datagram.empty() || read<mad::management_class>(datagram.data()) != mad::connection_manager) {
    ++direction->management_packets;
    return;
  }
  ++direction->rdma_packets;
  direction->had_good_crc |= !packet.damaged();
  if (const auto change = connections_.on_datagram(packet, datagram)) on_handshake(packet, *change);
}

void TransportTracker::describe_hosts(std::map<HostPair, HostPairFacts>& facts) const {
  const auto has_facts = [](const Direction& each) {
    return each.rdma_packets != 0 || each.anomalies;
  };
  table_.for_each_direction([&](const Direction& direction) {
    if (!has_facts(direction) && !has_facts(*direction.reverse)) return;
    HostPairFacts& hosts = facts[{direction.src, direction.dst}];
    if (direction.anomalies) hosts = *direction.anomalies;
    for (auto& [kind, offences] : hosts.offences)
      offences.stream = shard_.output.public_id(offences.stream);
    hosts.src = direction.src;
    hosts.dst = direction.dst;
    hosts.rdma_packets = direction.rdma_packets - direction.packets_before_window;
    hosts.largest_answered = direction.largest_answered;
    hosts.last_answer = direction.last_answer();
    hosts.had_good_crc = direction.had_good_crc;
    hosts.pkeys = direction.pkeys;
    std::sort(hosts.pkeys.begin(), hosts.pkeys.end());
  });
}

}  // namespace rdmascope
