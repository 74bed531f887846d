// With thousands of connections, each packet's state is a chain of cache misses. Following one link
// of the chain for many packets at a time lets the misses overlap.
#include <array>

#include "track/transport/transport_tracker.h"

namespace rdmascope {
namespace {

constexpr std::size_t cache_line = 64;
/// The state of fewer flows than this stays in the cache.
constexpr std::size_t flows_that_fit = 256;

void prefetch_bytes(const void* start, std::size_t size) {
#pragma GCC unroll 8
  for (std::size_t offset = 0; offset < size; offset += cache_line) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

}  // namespace

void TransportTracker::prefetch(std::span<const Packet> packets) {
  if (books_.facts.flows.size() < flows_that_fit) return;
  const FlowIndex& index = table_.index();
  std::array<std::size_t, most_prefetched> hashes;
  std::array<const Flow*, most_prefetched> flows;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    hashes[i] = FlowKey::of(packets[i], false).hash();
    index.prefetch(hashes[i]);
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    flows[i] = index.guess(hashes[i]);
    if (flows[i] != nullptr) prefetch_bytes(flows[i], Flow::hot_size);
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (flows[i] == nullptr) continue;
    __builtin_prefetch(flows[i]->link);
    // An index, since a branch on request or response would be mispredicted.
    const std::array<const Flow*, 2> owners{flows[i]->peer, flows[i]};
    flows[i] = owners[opcode_info(packets[i].opcode).role == Role::request ? 1 : 0];
    if (flows[i] != nullptr) __builtin_prefetch(&flows[i]->requests);
  }
  std::array<const StreamTracker*, most_prefetched> trackers;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    trackers[i] = flows[i] != nullptr ? flows[i]->requests.get() : nullptr;
    if (trackers[i] != nullptr) prefetch_bytes(trackers[i], StreamTracker::hot_size);
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (trackers[i] != nullptr) trackers[i]->prefetch(packets[i].psn);
  }
}

}  // namespace rdmascope
