#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/path/fates.h"
#include "analysis/path/matcher.h"
#include "analysis/path/segment_tally.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Takes the packets of two neighbouring points, each in its own order, and tallies how they
/// differ.
class SegmentTracker : private PassageMatcher::Listener {
 public:
  SegmentTracker(const ClockAlignment& clocks, FingerprintDepth depth);

  /// The side whose next packet, or end, is wanted; -1 when both have ended.
  int side_wanted() const { return matcher_.side_wanted(); }
  /// `seen` comes from an engine that follows that side alone.
  void add(int side, const Packet& packet, const Observation& seen);
  void end(int side) { matcher_.end(side); }
  /// Appends any cap that was reached to `limits`.
  SegmentTally finish(std::vector<LimitReached>& limits);

 private:
  /// The sender and receiver, the kind, and the destination QP or the two TCP ports.
  using FlowKey = std::tuple<Address, Address, FlowKind, std::uint32_t>;

  std::optional<std::uint32_t> flow_of(const Packet& packet, Duty duty);
  bool repeats_handshake(int side, std::uint32_t flow, const Packet& packet);
  std::uint32_t add_flow(const FlowKey& key);
  UnmatchedTally& only_at(int side, std::uint32_t flow);
  void on_match(const Passage& at_0, const Passage& at_1, bool sure) override;
  void on_decided(int side, const Passage& passage, PassageMatcher::Outcome outcome) override;
  void on_fate(int side, const Unmatched& packet, Fate fate);
  void note_delay(const Passage& at_0, const Passage& at_1);
  void note_changes(const Passage& at_0, const Passage& at_1);

  FingerprintDepth depth_;
  SegmentTally tally_;
  PassageMatcher matcher_;
  FateWatcher watchers_[2];
  absl::flat_hash_map<FlowKey, std::uint32_t> flows_;
  absl::flat_hash_map<std::pair<Address, Address>, std::uint32_t> directions_;
  std::uint64_t highest_delay_kept_ = UINT64_MAX;
  /// Side, flow, transaction ID and kind of the CM messages so far.
  absl::flat_hash_set<std::tuple<int, std::uint32_t, std::uint64_t, std::uint16_t>> handshakes_;
  LimitReached flows_refused_;
};

}  // namespace rdmascope
