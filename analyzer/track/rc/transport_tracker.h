// Sends each of one shard's packets with a BTH to its flow and stream.
#pragma once

#include <map>
#include <span>

#include "track/rc/connection_tracker.h"
#include "track/rc/flow_table.h"
#include "track/rc/pairing.h"

namespace rdmascope {

class TransportTracker {
 public:
  TransportTracker(ShardState& shard, FlowTable& table) : shard_{shard}, table_{table} {}

  /// Returns the flow that took the packet. Management has none, nor has a packet past a cap.
  Flow* on_packet(const Packet& packet, const OpcodeInfo& info, Observation& seen, Flow* likely);

  // These are in flow_lifetimes.cpp, and so are the private ones from open_flow() on.
  /// Emits the progress of a flow's stream.
  void report(Flow& flow);
  /// Decides all that these flows had left for later packets to decide. That may add flows.
  void settle(std::span<Flow* const> flows);
  /// Decides only the held requests, but of all flows.
  void release_doubts();
  /// Ends a flow's stream, and puts the flow to sleep. It keeps a summary, from which its next
  /// packet carries on.
  void wind_up(Flow& flow, StreamClosed::Why why);
  /// After wind_up(), frees that summary and unpairs the flow.
  void close(Flow& flow);

  ConnectionTracker& connections() { return connections_; }
  /// Adds what is known of each direction between two hosts.
  void describe_hosts(std::map<HostPair, HostPairFacts>& facts) const;

 private:
  [[gnu::noinline]] Flow* find_flow(const Packet& packet, const OpcodeInfo& info);
  Flow* on_request(Flow* flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  void on_response(Flow& flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] RcStream* find_requests(Flow& responder, const Packet& response,
                                            const OpcodeInfo& info);
  [[gnu::noinline]] void on_unsequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info,
                                        Observation& seen);
  [[gnu::noinline]] void on_management(const Packet& packet, Observation& seen);
  /// `unrepeatable()` says whether the sender had no reason to send the same again.
  template <typename Unrepeatable>
  bool is_copy(const Flow& flow, const Packet& packet, Observation& seen,
               Unrepeatable unrepeatable) {
    Direction& direction = *flow.direction;
    const FrameNumber original = direction.copy_filter.original_of(
        packet, CopyFilter::signature_of(packet, flow.number), [&] {
          return CopyFilter::Grounds{flow.ids_vary, unrepeatable(), direction.mostly_doubled()};
        });
    if (original != 0) mark_copy(packet, original, seen);
    return original != 0;
  }
  [[gnu::noinline]] void mark_copy(const Packet& packet, FrameNumber original, Observation& seen);
  void count_nak(const Packet& packet);

  [[gnu::noinline]] Flow* open_flow(const Packet& packet, const OpcodeInfo& info,
                                    const FlowKey& key);
  void on_handshake(const Packet& packet, ConnectionTracker::Change change);
  /// False if the packet was held back. `flow` changes if its QP number has been reused.
  [[gnu::noinline]] bool on_unexpected_request(Flow*& flow, const Packet& packet,
                                               const OpcodeInfo& info, Observation& seen);
  void start_stream(Flow& flow, const Packet& packet);
  void retire(Flow& flow);
  Flow& start_over(Flow& flow, const Packet& packet);
  void resolve_doubts(Flow& responder, const Packet& response, const OpcodeInfo& info);
  Flow& release_held(Flow& flow, bool is_new_connection);

  ShardState& shard_;
  FlowTable& table_;
  Pairer pairer_{shard_, table_};
  ConnectionTracker connections_{shard_.output};
  std::size_t flows_in_doubt_ = 0;
};

}  // namespace rdmascope
