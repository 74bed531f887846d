// With thousands of connections, a packet's state is a chain of cache misses: a slot of the index,
// the flow, its stream, the stream's history. Each step here follows one link of that chain some
// packets before the next step needs it, so that memory works while other packets are tracked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/prefetch.h"
#include "track/engine/upcoming.h"
#include "track/rc/flow_index.h"

namespace rdmascope::look_ahead {

inline const RcStream* stream_for(const Flow& flow, const OpcodeInfo& info) {
  // An index, since a branch on the role would be mispredicted.
  const RcStream* const either[] = {flow.answers, flow.requests};
  return either[info.role == Role::request ? 1 : 0];
}

inline void fetch_slot(const Upcoming& next) {
  next.index->prefetch_slot(next.hash);
  prefetch<sizeof(Packet)>(next.packet);
}

inline void fetch_flow(Upcoming& next) {
  next.likely = next.index->guess(next.hash);
  prefetch<2 * cache_line>(next.likely);
}

inline void fetch_stream(const Upcoming& next) {
  if (next.likely == nullptr) return;
  const OpcodeInfo& info = opcode_info(next.packet->opcode);
  prefetch(next.likely->direction);
  // A response reads the copy filter, which is in the second line.
  prefetch(next.likely->direction, info.role == Role::request ? 0 : cache_line);
  if (const RcStream* stream = stream_for(*next.likely, info)) stream->prefetch_state();
}

inline void fetch_history(const Upcoming& next) {
  if (next.likely == nullptr) return;
  const Flow& flow = *next.likely;
  const Packet& packet = *next.packet;
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.role == Role::request) {
    flow.traffic.data.prefetch_counts();
    if (flow.requests != nullptr) flow.requests->prefetch_for_request(info);
  } else if (flow.answers != nullptr) {
    flow.traffic.acks.prefetch_counts();
    flow.answers->prefetch_for_response(packet.psn);
    flow.direction->copy_filter.prefetch_bucket(CopyFilter::signature_of(packet, flow.number));
  }
}

/// Calls `feed` with each packet in turn, once it has guessed the packet's flow. `feed` returns
/// whether it freed any flow. This only fetches state ahead of time, so a plain loop gives the same
/// results.
template <typename Feed>
[[gnu::flatten]] void feed_each(std::span<Upcoming> all, Feed feed) {
  // A fetch from a page that the TLB lacks holds the processor up. The first two steps are
  // therefore taken for a stretch of packets at a time, so that they wait together.
  constexpr std::size_t stretch = 16;
  // The other two run this many packets ahead of each other.
  constexpr std::size_t gap = 6;
  const std::size_t count = all.size();
  for (std::size_t hashed = 0, found = 0, fed = 0; fed < count;) {
    for (const std::size_t end = std::min(fed + 3 * stretch, count); hashed < end; ++hashed)
      fetch_slot(all[hashed]);
    for (const std::size_t end = std::min(fed + 2 * stretch, count); found < end; ++found)
      fetch_flow(all[found]);
    if (fed == 0) {
      for (const Upcoming& next : all.first(std::min(2 * gap, count))) fetch_stream(next);
      for (const Upcoming& next : all.first(std::min(gap, count))) fetch_history(next);
    }
    for (const std::size_t end = std::min(fed + stretch, count); fed < end; ++fed) {
      if (fed + 2 * gap < count) fetch_stream(all[fed + 2 * gap]);
      if (fed + gap < count) fetch_history(all[fed + gap]);
      if (!feed(all[fed])) [[likely]]
        continue;
      for (Upcoming& later : all.subspan(fed, found - fed)) later.likely = nullptr;
    }
  }
}

/// Calls `visit` with each of the first `count` flows, having fetched all of its state. It may free
/// the flow that it is given.
template <typename Visit>
void visit_each(std::span<Flow* const> flows, std::size_t count, Visit visit) {
  constexpr std::size_t gap = 4;
  const auto at = [&](std::size_t i) { return i < flows.size() ? flows[i] : nullptr; };
  for (std::size_t i = 0; i < count; ++i) {
    prefetch<sizeof(Flow)>(at(i + 3 * gap));
    if (const Flow* flow = at(i + 2 * gap)) {
      prefetch<2 * cache_line>(flow->peer);
      if (flow->requests != nullptr) prefetch<sizeof(RcStream)>(flow->requests);
    }
    if (const Flow* flow = at(i + gap); flow != nullptr && flow->requests != nullptr)
      flow->requests->prefetch_history();
    visit(*flows[i]);
  }
}

}  // namespace rdmascope::look_ahead
