// With thousands of connections, a packet's state is a chain of cache misses: a slot of the index,
// the flow, its stream, the stream's history. Each step here follows one link of that chain some
// packets before the next step needs it, so that memory works while other packets are tracked.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/prefetch.h"
#include "track/rc/flow_index.h"

namespace rdmascope::look_ahead {

inline const RcStream* stream_for(const Flow& flow, const OpcodeInfo& info) {
  // An index, since a branch on the role would be mispredicted.
  const RcStream* const either[] = {flow.answers, flow.requests};
  return either[info.role == Role::request ? 1 : 0];
}

/// Fetches one line of each object, which is the one that waits for its page.
inline void fetch_pages(const Packet& packet, const Flow& flow) {
  prefetch(flow.direction);
  prefetch(stream_for(flow, opcode_info(packet.opcode)));
}

inline void fetch_stream(const Packet& packet, const Flow& flow) {
  prefetch(flow.direction, cache_line);
  if (const RcStream* stream = stream_for(flow, opcode_info(packet.opcode)))
    stream->prefetch_state();
}

inline void fetch_history(const Packet& packet, const Flow& flow) {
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

/// A packet, and where to look for its flow.
struct Upcoming {
  const Packet& packet;
  const FlowIndex& index;
  std::uint32_t hash;
};

/// Calls `feed(i, likely)` for each `i` below `count`, with a guess at the flow of `upcoming(i)`.
/// `feed` returns whether it freed any flow. This only fetches state ahead of time, so a plain loop
/// gives the same results.
template <typename UpcomingAt, typename Feed>
[[gnu::flatten]] void feed_each(std::size_t count, UpcomingAt upcoming, Feed feed) {
  // A fetch from a page that the TLB lacks holds the processor up. The first steps are therefore
  // taken for a group of packets at a time, so that they wait together.
  constexpr std::size_t group = 16;
  // The last two steps run this many packets ahead of each other.
  constexpr std::size_t gap = 4;
  std::array<Flow*, 4 * group> likely{};
  const auto flow_of = [&](std::size_t i) -> Flow*& { return likely[i % likely.size()]; };

  for (std::size_t hashed = 0, found = 0, paged = 0, fed = 0; fed < count;) {
    for (; hashed < std::min(fed + 4 * group, count); ++hashed) {
      const Upcoming next = upcoming(hashed);
      next.index.prefetch_slot(next.hash);
    }
    for (; found < std::min(fed + 3 * group, count); ++found) {
      const Upcoming next = upcoming(found);
      flow_of(found) = next.index.guess(next.hash);
      prefetch<2 * cache_line>(flow_of(found));
    }
    for (; paged < std::min(fed + 2 * group, count); ++paged) {
      if (const Flow* flow = flow_of(paged)) fetch_pages(upcoming(paged).packet, *flow);
    }
    for (const std::size_t end = std::min(fed + group, count); fed < end; ++fed) {
      if (fed + 3 * group < count) prefetch<sizeof(Packet)>(&upcoming(fed + 3 * group).packet);
      if (const Flow* flow = flow_of(fed + 2 * gap))
        fetch_stream(upcoming(fed + 2 * gap).packet, *flow);
      if (const Flow* flow = flow_of(fed + gap)) fetch_history(upcoming(fed + gap).packet, *flow);
      if (feed(fed, std::exchange(flow_of(fed), nullptr))) [[unlikely]]
        likely.fill(nullptr);
    }
  }
}

}  // namespace rdmascope::look_ahead
