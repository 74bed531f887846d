// With thousands of connections, each packet's state is a chain of cache misses. Following one link
// of the chain for many packets at a time lets the misses overlap.
#include <array>

#include "base/prefetch.h"
#include "track/transport/transport_tracker.h"

namespace rdmascope {
namespace {

/// The state of fewer flows than this stays in the cache.
constexpr std::size_t flows_that_fit = 256;

}  // namespace

void TransportTracker::look_ahead(std::span<const Packet> packets, std::span<Flow*> flows) {
  const FlowIndex& index = table_.index();
  std::array<std::size_t, most_looked_at> hashes;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    hashes[i] = FlowKey::of(packets[i], false).hash();
    prefetch(index.first_slot(hashes[i]));
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    flows[i] = index.guess(hashes[i]);
    prefetch<sizeof(Flow)>(flows[i]);
  }
  if (books_.facts.flows.size() < flows_that_fit) return;
  std::array<const StreamTracker*, most_looked_at> trackers;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    const Flow* flow = flows[i];
    const StreamTracker* tracker = nullptr;
    if (flow != nullptr) {
      prefetch(flow->link);
      const StreamTracker* requests = flow->requests.get();
      const StreamTracker* answers = flow->answers;
      tracker = opcode_info(packets[i].opcode).role == Role::request ? requests : answers;
      prefetch<StreamTracker::hot_size>(tracker);
    }
    trackers[i] = tracker;
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (trackers[i] != nullptr) trackers[i]->prefetch_history(packets[i].psn);
  }
}

}  // namespace rdmascope
