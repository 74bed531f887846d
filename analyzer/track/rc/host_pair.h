// The state that two hosts own. Nothing that tracks their packets reads anything else, so other
// hosts in the same capture cannot change their results.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/prefetch.h"
#include "model/transport_facts.h"
#include "track/rc/copy_filter.h"
#include "track/rc/history.h"
#include "track/shard_output.h"

namespace rdmascope {

struct Flow;
struct HostPairState;

/// What the pairs of one shard share: where their results go, and their budgets.
struct ShardState {
  ShardOutput& output;
  HistoryBudget history;
  /// Packets that wait for a response to tell whose they are.
  std::size_t packets_held = 0;
  std::size_t pairing_scores = 0;
};

/// What the flows from one host to the other share.
struct alignas(cache_line) Direction {
  Direction(HostPairState& owner, const Address& from, const Address& to, HistoryBudget& budget)
      : src{from}, dst{to}, copy_filter{budget}, pair{owner} {}

  Address src;
  Address dst;
  /// All that `src` sent, but for copies and for management other than the CM's.
  std::uint64_t rdma_packets = 0;
  /// Requests and READ responses of these streams, resends included.
  std::uint64_t data_packets = 0;
  /// The latest response that `src` sent.
  Moment last_response;

  CopyFilter copy_filter;
  Direction* reverse = this;
  Nanos longest_rtt = 0;
  Nanos shortest_rtt = latest_time;
  /// The largest payload acknowledged on any of these streams.
  std::uint32_t largest_answered = 0;
  std::uint32_t streams_opened = 0;

  HostPairState& pair;
  std::uint64_t copies = 0;
  std::uint64_t management_packets = 0;
  /// `rdma_packets` when the present window began.
  std::uint64_t packets_before_window = 0;
  bool had_good_crc = false;
  /// The receiver has acknowledged requests with a bad CRC.
  bool accepts_damaged = false;
  absl::InlinedVector<std::uint16_t, 4> pkeys;
  /// The flows that carry data, and the latest of them. A CNP from an unpaired QP is for that flow
  /// if there is no other.
  std::uint32_t data_flows = 0;
  Flow* latest_data_flow = nullptr;

  /// Flows whose requests await pairing, by a recent PSN and their number.
  absl::btree_map<std::pair<std::uint32_t, std::uint32_t>, Flow*> unpaired;
  /// Flows of the reverse direction whose latest NAK fits several of these streams.
  std::vector<Flow*> unclaimed_naks;
  /// Flows that may have started over, and hold their packets until a response tells.
  std::vector<Flow*> in_doubt;
  /// Pairings whose two directions had the same UDP source port, and different ones.
  std::uint32_t same_port_pairs = 0;
  std::uint32_t other_port_pairs = 0;
  /// Of the latter, those that later packets proved wrong.
  std::uint32_t refuted_pairs = 0;
  /// Several of these streams use like PSNs, as when all start at 0.
  bool psns_overlap = false;
  Psn latest_first_psn;
  /// The first few flows of the reverse direction that are on trial, with their source ports.
  std::vector<std::pair<std::uint16_t, Flow*>> first_trials;

  /// Null until something odd has happened between these hosts in the present window.
  std::unique_ptr<HostPairFacts> anomalies;

  HostPairFacts& note_anomaly() {
    if (!anomalies) anomalies = std::make_unique<HostPairFacts>();
    return *anomalies;
  }
  /// These hosts are seen to give both directions of a connection one source port.
  bool ports_match() const {
    const std::uint32_t same = same_port_pairs + reverse->same_port_pairs;
    return same >= 2 && same > other_port_pairs + reverse->other_port_pairs;
  }
  /// So many pairings by PSN alone were wrong that the tap must be seeing the requests of some QPs
  /// and the responses of others.
  bool psns_mislead() const { return refuted_pairs >= 2 && 2 * refuted_pairs >= other_port_pairs; }
  /// The latest response to any of these streams.
  Moment last_answer() const { return reverse->last_response; }
  /// Whether a mirror or the network copies much of what these hosts exchange.
  bool mostly_doubled() const {
    const auto originals = [](const Direction& each) {
      return each.rdma_packets + each.management_packets;
    };
    return 4 * (copies + reverse->copies) > originals(*this) + originals(*reverse) + 1;
  }
};

struct HostPairState {
  HostPairState(const HostPair& hosts, HistoryBudget& budget)
      : forward{*this, hosts.first, hosts.second, budget},
        backward{*this, hosts.second, hosts.first, budget} {
    // A host that talks to itself has one direction.
    if (hosts.first == hosts.second) return;
    forward.reverse = &backward;
    backward.reverse = &forward;
  }

  Direction& from(const Address& src) { return src == forward.src ? forward : backward; }

  Direction forward;
  Direction backward;
  std::uint32_t flows_opened = 0;
  std::uint32_t flows_left = 0;
  /// The capture interfaces on which they were seen, up to a few.
  absl::InlinedVector<std::uint16_t, 4> interfaces;
};

}  // namespace rdmascope
