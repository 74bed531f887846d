// With thousands of connections, a packet's state is a chain of cache misses: a slot of the index,
// the flow, its stream, the stream's history. Each step here follows one link of that chain some
// packets before the next step needs it, so that memory works while other packets are tracked.
#include <algorithm>
#include <array>

#include "track/engine/trackers.h"

namespace rdmascope {
namespace {

/// What the steps have found out about one packet.
struct Lookup {
  const Shard* shard = nullptr;
  std::uint32_t hash = 0;
  /// The likely flow. It may be read only while its shard has freed no flow.
  const Flow* flow = nullptr;
  std::uint64_t flows_freed = 0;

  const Flow* safe_flow() const {
    return flow != nullptr && flows_freed == shard->flows_freed() ? flow : nullptr;
  }
};

const RcStream* stream_for(const Flow& flow, const OpcodeInfo& info) {
  // An index, since a branch on the role would be mispredicted.
  const RcStream* const either[] = {flow.answers, flow.requests};
  return either[info.role == Role::request ? 1 : 0];
}

void fetch_slot(const Trackers& trackers, const Packet& packet, Lookup& lookup) {
  lookup.shard = &trackers.shard(shard_of(packet.src, packet.dst));
  lookup.hash = FlowKey::of(packet, false).hash();
  lookup.shard->index().prefetch_slot(lookup.hash);
}

void fetch_flow(Lookup& lookup) {
  lookup.flow = lookup.shard->index().guess(lookup.hash);
  lookup.flows_freed = lookup.shard->flows_freed();
  prefetch<sizeof(Flow)>(lookup.flow);
}

void fetch_stream(const Packet& packet, const Flow& flow) {
  prefetch<2 * cache_line>(flow.direction);
  prefetch<sizeof(RcStream)>(stream_for(flow, opcode_info(packet.opcode)));
}

void fetch_history(const Packet& packet, const Flow& flow) {
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (const RcStream* stream = stream_for(flow, info)) stream->prefetch_history(packet.psn, info);
  const bool is_ack = info.role == Role::acknowledge;
  prefetch<2 * cache_line>((is_ack ? flow.traffic.acks : flow.traffic.data).traffic);
  if (is_ack)
    flow.direction->copy_filter.prefetch_bucket(CopyFilter::signature_of(packet, flow.number));
}

}  // namespace

void feed_looking_ahead(Trackers& trackers, std::span<const Packet> packets, Observation* seen) {
  // A fetch from a page that the TLB lacks holds the processor up. The first steps are therefore
  // taken for a group of packets at a time, so that they wait together.
  constexpr std::ptrdiff_t group = 16;
  // The last two steps run this many packets ahead of each other.
  constexpr std::ptrdiff_t gap = 4;
  std::array<Lookup, 4 * group> lookups{};
  const auto count = static_cast<std::ptrdiff_t>(packets.size());
  const auto lookup_of = [&](std::ptrdiff_t i) -> Lookup& {
    return lookups[static_cast<std::size_t>(i) % lookups.size()];
  };
  const auto for_group = [&](std::ptrdiff_t start, auto step) {
    for (auto i = std::max<std::ptrdiff_t>(start, 0); i < std::min(start + group, count); ++i)
      step(i);
  };
  const auto with_flow = [&](std::ptrdiff_t i, auto step) {
    if (const Flow* flow = i < count ? lookup_of(i).safe_flow() : nullptr) step(packets[i], *flow);
  };

  for (std::ptrdiff_t now = -3 * group; now < count; now += group) {
    for_group(now + 3 * group, [&](auto i) { fetch_slot(trackers, packets[i], lookup_of(i)); });
    for_group(now + 2 * group, [&](auto i) { fetch_flow(lookup_of(i)); });
    for_group(now, [&](auto i) {
      // Another core may have written the packets.
      prefetch<sizeof(Packet)>(&packets[i], 5 * group * sizeof(Packet));
      with_flow(i + 3 * gap, fetch_stream);
      with_flow(i + gap, fetch_history);
      const Observation observation = trackers.feed(packets[i]);
      if (seen != nullptr) seen[i] = observation;
    });
  }
}

}  // namespace rdmascope
