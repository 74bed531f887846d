// With thousands of connections, a packet's state is a chain of cache misses. Each step here
// follows one link of that chain, and is taken some packets before the next, so that memory works
// while other packets are tracked. Nothing here changes a result.
#pragma once

#include "base/prefetch.h"
#include "track/rc/copy_filter.h"
#include "track/rc/flow_index.h"

namespace rdmascope {

class LookAhead {
 public:
  LookAhead(const FlowIndex& index, const CopyFilter& copies) : index_{index}, copies_{copies} {}

  static std::uint32_t hash_of(const Packet& packet) { return FlowKey::of(packet, false).hash(); }

  void fetch_slot(std::uint32_t hash) const { index_.prefetch_slots(hash); }

  /// The likely flow, or null.
  Flow* fetch_flow(std::uint32_t hash) const {
    Flow* flow = index_.guess(hash);
    prefetch(flow);
    return flow;
  }

  /// Fetches only the tracker's first line, which is the one that waits for its page.
  static const StreamTracker* fetch_tracker(const Packet& packet, const Flow& flow) {
    prefetch(flow.link);
    const StreamTracker* tracker = tracker_of(flow, opcode_info(packet.opcode));
    prefetch(tracker, PacketRing::room_size);
    return tracker;
  }

  void fetch_history(const Packet& packet, const Flow& flow) const {
    const OpcodeInfo& info = opcode_info(packet.opcode);
    const StreamTracker* tracker = tracker_of(flow, info);
    if (tracker == nullptr) return;
    tracker->prefetch_history(packet.psn, info);
    if (info.role != Role::request) prefetch(copies_.place_of(packet, flow.id));
  }

  /// In place of the last two steps, for a packet that has no others to wait behind.
  void fetch_all(const Packet& packet, const Flow& flow) const {
    const OpcodeInfo& info = opcode_info(packet.opcode);
    // A flow's own tracker mostly follows it in memory, and can be fetched before it has arrived.
    if (info.role == Role::request) prefetch<sizeof(StreamTracker)>(&flow + 1);
    prefetch(flow.link);
    prefetch<sizeof(StreamTracker)>(tracker_of(flow, info));
    if (info.role != Role::request) prefetch(copies_.place_of(packet, flow.id));
  }

 private:
  static const StreamTracker* tracker_of(const Flow& flow, const OpcodeInfo& info) {
    // An index, since a branch on the role would be mispredicted.
    const StreamTracker* const either[] = {flow.answers, flow.requests.get()};
    return either[info.role == Role::request ? 1 : 0];
  }

  const FlowIndex& index_;
  const CopyFilter& copies_;
};

}  // namespace rdmascope
