// With thousands of connections, a packet's state is a chain of cache misses: a slot of the index,
// the flow, its stream, the stream's history. Each step here follows one link of that chain some
// packets before the next step needs it, so that memory works while other packets are tracked.
#include "track/engine/look_ahead.h"

#include <algorithm>
#include <array>

#include "track/engine/trackers.h"

namespace rdmascope {
namespace {

const RcStream* stream_for(const Flow& flow, const OpcodeInfo& info) {
  // An index, since a branch on the role would be mispredicted.
  const RcStream* const either[] = {flow.answers, flow.requests};
  return either[info.role == Role::request ? 1 : 0];
}

/// Fetches one line of each object, which is the one that waits for its page.
void fetch_pages(const Packet& packet, const Flow& flow) {
  prefetch(flow.direction);
  prefetch(stream_for(flow, opcode_info(packet.opcode)));
}

void fetch_stream(const Packet& packet, const Flow& flow) {
  prefetch(flow.direction, cache_line);
  if (const RcStream* stream = stream_for(flow, opcode_info(packet.opcode)))
    stream->prefetch_state();
}

void fetch_history(const Packet& packet, const Flow& flow) {
  const OpcodeInfo& info = opcode_info(packet.opcode);
  const RcStream* stream = stream_for(flow, info);
  if (stream == nullptr) return;
  stream->prefetch_history(packet.psn, info);
  const ClassSlot* const either[] = {&flow.traffic.data, &flow.traffic.acks};
  if (const ClassTraffic* traffic = either[info.role == Role::acknowledge ? 1 : 0]->traffic) {
    prefetch(&traffic->span.last);
    prefetch(&traffic->packets);
  }
  if (info.role != Role::acknowledge) return;
  flow.direction->copy_filter.prefetch_bucket(CopyFilter::signature_of(packet, flow.number));
}

}  // namespace

void make_hints(std::span<const Packet> packets, FlowHint* hints) {
  for (const Packet& packet : packets) {
    *hints++ = {static_cast<std::uint32_t>(FlowKey::of(packet, false).hash()),
                static_cast<std::uint32_t>(shard_of(packet.src, packet.dst))};
  }
}

[[gnu::flatten]] void feed_looking_ahead(Trackers& trackers, std::span<const Packet> packets,
                                         const FlowHint* hints, Observation* seen) {
  // A fetch from a page that the TLB lacks holds the processor up. The first steps are therefore
  // taken for a group of packets at a time, so that they wait together.
  constexpr std::size_t group = 16;
  // The last two steps run this many packets ahead of each other.
  constexpr std::size_t gap = 4;
  std::array<Flow*, 4 * group> likely{};
  const auto flow_of = [&](std::size_t i) -> Flow*& { return likely[i % likely.size()]; };
  const auto index_of = [&](std::size_t i) -> const FlowIndex& {
    return trackers.shard(hints[i].shard).index();
  };
  const std::size_t count = packets.size();
  std::uint64_t flows_freed = trackers.flows_freed();

  for (std::size_t hashed = 0, found = 0, paged = 0, fed = 0; fed < count;) {
    // Another core may have written the hints and the packets.
    prefetch<group * sizeof(FlowHint)>(hints, (hashed + 2 * group) * sizeof(FlowHint));
    for (; hashed < std::min(fed + 4 * group, count); ++hashed)
      index_of(hashed).prefetch_slot(hints[hashed].hash);
    for (; found < std::min(fed + 3 * group, count); ++found) {
      flow_of(found) = index_of(found).guess(hints[found].hash);
      prefetch<2 * cache_line>(flow_of(found));
    }
    for (; paged < std::min(fed + 2 * group, count); ++paged) {
      if (const Flow* flow = flow_of(paged)) fetch_pages(packets[paged], *flow);
    }
    for (const std::size_t end = std::min(fed + group, count); fed < end; ++fed) {
      prefetch<sizeof(Packet)>(&packets[fed], 3 * group * sizeof(Packet));
      if (const Flow* flow = flow_of(fed + 2 * gap)) fetch_stream(packets[fed + 2 * gap], *flow);
      if (const Flow* flow = flow_of(fed + gap)) fetch_history(packets[fed + gap], *flow);
      const Observation observation =
          trackers.feed(packets[fed], std::exchange(flow_of(fed), nullptr));
      if (seen != nullptr) seen[fed] = observation;
      if (flows_freed != trackers.flows_freed()) [[unlikely]] {
        flows_freed = trackers.flows_freed();
        likely.fill(nullptr);
      }
    }
  }
}

}  // namespace rdmascope
