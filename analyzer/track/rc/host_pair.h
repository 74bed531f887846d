#pragma once

#include <absl/container/btree_set.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "model/transport_facts.h"
#include "track/ledger.h"
#include "track/rc/burst_finder.h"
#include "track/rc/history.h"

namespace rdmascope {

/// What the streams from one host to another share.
struct alignas(64) HostLink {
  struct Troubles {
    HostPairFacts facts;
    BurstFinder bursts;
  };

  // What every packet touches fills the first cache line.
  Address src;
  Address dst;
  /// Requests and READ responses of these streams, resends included.
  std::uint32_t data_packets = 0;
  /// All that this host sent the other, copies aside.
  std::uint32_t rdma_packets = 0;
  /// The latest response that this host sent the other.
  Moment last_response;
  /// The largest payload acknowledged on any of them.
  std::uint32_t largest_answered = 0;
  std::uint32_t streams = 0;

  /// Its place in TransportFacts::directions.
  std::uint32_t number = 0;
  Nanos longest_rtt = 0;
  HostLink* reverse = nullptr;
  bool had_good_crc = false;
  /// Null until something has gone wrong between these hosts.
  std::unique_ptr<Troubles> troubles;

  /// Flows whose requests await pairing, by a recent PSN.
  absl::btree_set<std::pair<std::uint32_t, FlowId>> unpaired;
  /// Flows of the reverse link whose latest NAK fits several of these streams.
  std::vector<FlowId> unclaimed_naks;
  /// Flows that may have started over, and hold their packets until a response tells.
  std::vector<FlowId> in_doubt;
  /// Pairs made whose two directions had the same UDP source port, and different ones.
  std::uint32_t same_port_pairs = 0;
  std::uint32_t other_port_pairs = 0;

  Troubles& troubled() {
    if (!troubles) troubles = std::make_unique<Troubles>();
    return *troubles;
  }
  bool has_copies() const { return troubles && troubles->facts.copies; }
  bool accepts_damaged() const { return troubles && troubles->facts.damaged_but_acknowledged != 0; }
  /// The latest response to any of these streams.
  Moment last_answer() const { return reverse->last_response; }
};

/// What every stream's tracker writes to.
struct TransportBooks {
  Ledger& ledger;
  /// The ledger's, one step nearer.
  FrameLog* log = ledger.log;
  /// Flows and trackers share it, so that a tracker mostly lies on the page of its flow.
  Arena arena;
  HistoryBudget budget;
  TransportFacts facts;
  std::size_t single_retry_stalls = 0;
};

}  // namespace rdmascope
