// Finds which requests a flow's responses answer. A BTH names only the destination QP, so without a
// handshake the PSNs must tell; where several streams fit equally well, none is chosen.
#pragma once

#include <vector>

#include "track/rc/flow_table.h"

namespace rdmascope {

class Pairer {
 public:
  Pairer(TransportBooks& books, FlowTable& table) : books_{books}, table_{table} {}

  /// Keeps an unpaired flow findable by the PSN of its latest request.
  [[gnu::noinline]] void on_unpaired_request(Flow& flow, const Packet& packet);
  /// Tries to pair the flow of a response. Returns whether it now has a peer.
  bool try_to_pair(Flow& responder, const Packet& response, const OpcodeInfo& info);
  /// Counts a response that has no stream yet.
  [[gnu::noinline]] void keep_loose(Flow& responder, const Packet& response, const OpcodeInfo& info,
                                    Observation& seen);

  void join(Flow& a, Flow& b, Pairing how);
  void separate(Flow& flow);
  /// Takes a flow whose stream has ended out of the running.
  void unlist(Flow& flow);
  /// Pairs what the whole capture allows, and files the rest.
  void finish();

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
  void claim_nak(Flow& flow, const Packet& request);
  void adopt_loose(Flow& responder);
  void file_loose(Flow& responder, bool orphaned);
  void settle_ambiguous(HostLink& link, const std::vector<Flow*>& responders);

  TransportBooks& books_;
  FlowTable& table_;
  std::vector<Candidate> candidates_;
  /// There were more candidates than are looked at.
  bool crowded_ = false;
  std::size_t scores_kept_ = 0;
};

}  // namespace rdmascope
