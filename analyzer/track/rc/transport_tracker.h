// Sends each packet with a BTH to its flow and stream.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>

#include "model/transport_facts.h"
#include "track/ledger.h"
#include "track/rc/connection_tracker.h"
#include "track/rc/copy_filter.h"
#include "track/rc/flow_table.h"
#include "track/rc/look_ahead.h"
#include "track/rc/pairing.h"

namespace rdmascope {

class TransportTracker {
 public:
  explicit TransportTracker(Ledger& ledger) : books_{ledger} {}

  LookAhead look_ahead() const { return {table_.index(), copies_}; }
  void on_packet(const Packet& packet, Observation& seen);
  /// The same with fewer tests, for a packet that is_ordinary() and a flow that takes() it.
  void on_ordinary(Flow& flow, const Packet& packet, Observation& seen);
  TransportFacts finish();

 private:
  /// One end of a connection that the CM has set up: sender, receiver, destination QP, VNI.
  using End = std::tuple<Address, Address, std::uint32_t, std::uint32_t>;
  struct Handshake {
    std::size_t connection;
    bool is_client;
    /// The latest flow seen for this end.
    Flow* flow = nullptr;
  };

  Flow* open_flow(const Packet& packet, const OpcodeInfo& info, const FlowKey& key);
  static void note_sender(Flow& flow, const Packet& packet, bool good_crc);
  Flow* on_sequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  static void count_packet(const Flow& flow, const Packet& packet, Observation& seen);
  Flow* on_request(Flow* flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] bool on_unexpected_request(Flow*& flow, const Packet& packet,
                                               const OpcodeInfo& info, Observation& seen);
  void on_response(Flow& flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  [[gnu::noinline]] StreamTracker* find_requests(Flow& responder, const Packet& response,
                                                 const OpcodeInfo& info);
  static bool is_plausible(const Flow& flow, const Packet& packet, const OpcodeInfo& info);
  void on_unsequenced(Flow& flow, const Packet& packet, const OpcodeInfo& info, Observation& seen);
  void on_management(const Packet& packet, Observation& seen);
  void on_handshake(const Packet& packet, ConnectionTracker::Event event);
  /// `unrepeatable()` says whether the sender had no reason to send the same again.
  template <typename Unrepeatable>
  bool is_copy(const Flow& flow, const Packet& packet, Observation& seen,
               Unrepeatable unrepeatable) {
    const FrameNumber original = copies_.original_of(packet, flow.id, [&] {
      return CopyFilter::Grounds{flow.ids_vary, unrepeatable(),
                                 mostly_doubled(books_.ledger.totals)};
    });
    if (original != 0) mark_copy(packet, original, seen);
    return original != 0;
  }
  [[gnu::noinline]] void mark_copy(const Packet& packet, FrameNumber original, Observation& seen);
  void count_nak(const Packet& packet);
  bool start_stream(Flow& flow, const Packet& packet, const OpcodeInfo& info);
  void end_stream(Flow& flow);
  void retire(Flow& flow);
  Flow* start_over(Flow& flow, const Packet& packet);
  void resolve_doubts(Flow& responder, const Packet& response, const OpcodeInfo& info);
  Flow* release_held(Flow& flow, bool is_new_connection);
  static bool held_lies_outside(const Flow& flow) {
    return !flow.held()->empty() && flow.requests->lies_outside(flow.held()->front().psn);
  }
  Handshake* handshake_of(const FlowKey& key);

  TransportBooks books_;
  FlowTable table_{books_};
  Pairer pairer_{books_, table_};
  ConnectionTracker connections_{books_};
  CopyFilter copies_;
  absl::flat_hash_map<End, Handshake> handshakes_;
  std::size_t packets_held_ = 0;
  std::size_t flows_in_doubt_ = 0;
};

}  // namespace rdmascope
