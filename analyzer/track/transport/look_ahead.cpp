// With thousands of connections, each packet's state is a chain of cache misses. Following one link
// of the chain for many packets at a time lets the misses overlap.
#include <algorithm>
#include <array>

#include "base/prefetch.h"
#include "track/transport/transport_tracker.h"

namespace rdmascope {
namespace {

/// The state of fewer flows than this stays in the cache.
constexpr std::size_t flows_that_fit = 256;

}  // namespace

void TransportTracker::look_ahead(std::span<const Packet> packets, std::span<FlowId> likely_flows) {
  std::fill(likely_flows.begin(), likely_flows.end(), no_flow);
  if (books_.facts.flows.size() < flows_that_fit) return;
  const FlowIndex& index = table_.index();
  std::array<std::size_t, most_looked_at> hashes;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    hashes[i] = FlowKey::of(packets[i], false).hash();
    prefetch(index.first_slot(hashes[i]));
  }
  std::array<const Flow*, most_looked_at> flows;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    flows[i] = index.guess(hashes[i]);
    prefetch<sizeof(Flow)>(flows[i]);
  }
  std::array<const StreamTracker*, most_looked_at> trackers{};
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (flows[i] == nullptr) continue;
    likely_flows[i] = flows[i]->id;
    prefetch(flows[i]->link);
    // An index, since a branch on request or response would be mispredicted.
    const std::array<const StreamTracker*, 2> owners{flows[i]->answers, flows[i]->requests.get()};
    trackers[i] = owners[opcode_info(packets[i].opcode).role == Role::request ? 1 : 0];
    prefetch<StreamTracker::hot_size>(trackers[i]);
  }
  for (std::size_t i = 0; i < packets.size(); ++i) {
    if (trackers[i] != nullptr) trackers[i]->prefetch_history(packets[i].psn);
  }
}

}  // namespace rdmascope
