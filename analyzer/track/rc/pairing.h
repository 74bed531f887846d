// Finds which requests a flow's responses answer. A BTH names only the destination QP, so without a
// handshake the PSNs must tell; where several streams fit equally well, none is chosen.
#pragma once

#include <span>
#include <vector>

#include "track/rc/flow_table.h"
#include "track/rc/stream_matching.h"

namespace rdmascope {

class Pairer {
 public:
  Pairer(ShardState& shard, FlowTable& table) : shard_{shard}, table_{table} {}

  /// Keeps an unpaired flow findable by the PSN of its latest request.
  [[gnu::noinline]] void on_unpaired_request(Flow& flow, const Packet& packet);
  /// Tries to pair the flow of a response.
  void try_to_pair(Flow& responder, const Packet& response, const OpcodeInfo& info);

  /// Undoes the pairing of a flow that is on trial, if the packets since have refuted it.
  [[gnu::noinline]] void review(Flow& responder);

  void join(Flow& a, Flow& b, Pairing how);
  static void separate(Flow& flow);
  /// Takes a flow's requests out of the running.
  static void unlist(Flow& flow);
  /// No more responses will come on these flows. Pairs what it can, and files the rest.
  void settle(std::span<Flow* const> flows);

 private:
  struct Candidate {
    Flow* flow;
    Fit fit;
    std::uint8_t misfits;
  };

  void gather(const Flow& responder, const Packet& response, const OpcodeInfo& info);
  void narrow_by_hints(const Flow& responder, const Packet& response);
  void score(LooseResponses& loose);
  Flow* choose(int lead) const;
  void on_first_request(Direction& direction, const Packet& request);
  /// Returns false if it is too late for that.
  bool undo(Flow& responder);
  void claim_nak(Flow& flow, const Packet& request);
  void settle_between(std::vector<Flow*>& waiting);
  void settle_ambiguous(Direction& direction, const std::vector<Flow*>& responders);

  ShardState& shard_;
  FlowTable& table_;
  std::vector<Candidate> candidates_;
  /// There were more candidates than are looked at.
  bool crowded_ = false;
};

}  // namespace rdmascope
