#include "facts/timeline/timeline_recorder.h"

#include <algorithm>

#include "base/prefetch.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope {

[[gnu::flatten]] void TimelineRecorder::record(std::span<const Packet> packets,
                                               std::span<const Observation> seen) {
  for (std::size_t index = 0; index < packets.size(); ++index) {
    const Packet& packet = packets[index];
    // Another processor may have decoded these.
    prefetch<sizeof(Packet)>(&packet, 24 * sizeof(Packet));
    const Observation& verdict = seen[index];
    const bool has_bth = packet.kind == PacketKind::rdma;
    const bool is_iwarp = packet.kind == PacketKind::tcp && verdict.stream != no_stream;
    if ((!has_bth && !is_iwarp) || verdict.has(mark::duplicate)) continue;

    TimeBin& bin = bins_.at(packet.time);
    if (has_bth && opcode_info(packet.opcode).role == Role::cnp) {
      ++bin.cnps;
      continue;
    }
    const bool resent = verdict.has(mark::retransmission);
    if (resent) bin.resent_bytes += packet.payload_length;
    // As in a stream's counts, MPA and DDP headers are no payload.
    bin.new_bytes += is_iwarp ? verdict.delivered_bytes : resent ? 0 : packet.payload_length;
    if (packet.carrier == Carrier::infiniband ? packet.fecn : packet.ecn() == Ecn::congested)
      ++bin.ce_marks;
    // ACKs come at random, so these have no branch on whether there is a round trip.
    bin.latency_samples += verdict.ack_rtt >= 0 ? 1 : 0;
    bin.latency_sum += std::min(std::max<Nanos>(verdict.ack_rtt, 0), latest_time - bin.latency_sum);
    bin.latency_most = std::max(bin.latency_most, verdict.ack_rtt);
    tracer_.trace(packets, seen, index);
  }
  tracer_.catch_up(packets, seen);
}

Timeline TimelineRecorder::finish(std::span<const StreamId> featured) {
  return {bins_.width(), bins_.take(), tracer_.finish(featured, budget_.points)};
}

}  // namespace rdmascope
