#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/limits.h"
#include "wire/packet.h"

namespace rdmascope {

/// Where a packet's flow is likely to be found.
struct FlowHint {
  std::uint32_t hash;
  std::uint32_t shard;
};

/// All that can be worked out about a batch of packets with no state, and so by the thread that
/// decodes them. It spares the thread that keeps the order from reading each packet.
class BatchPlan {
 public:
  /// Stands for a shard where a packet has no BTH.
  static constexpr std::size_t no_shard = shard_count;

  struct Member {
    std::uint32_t index;
    std::uint32_t hash;
  };

  /// There is at least one packet, and they must outlast the plan's use.
  void make(std::span<const Packet> packets);

  std::span<const Packet> packets() const { return packets_; }
  /// One for each packet.
  const FlowHint* hints() const { return hints_.data(); }
  /// The packets of a shard or of no_shard, in file order.
  std::span<const Member> members(std::size_t shard) const {
    return {members_.data() + starts_[shard], members_.data() + starts_[shard + 1]};
  }
  Nanos earliest() const { return earliest_; }
  Nanos latest() const { return latest_; }
  bool in_time_order() const { return in_time_order_; }
  /// It has a pause or LLDP frame, which changes how every shard reads the packets after it.
  bool changes_link() const { return changes_link_; }

 private:
  std::span<const Packet> packets_;
  std::vector<FlowHint> hints_;
  std::vector<Member> members_;
  std::array<std::uint32_t, no_shard + 2> starts_{};
  Nanos earliest_ = 0;
  Nanos latest_ = 0;
  bool in_time_order_ = true;
  bool changes_link_ = false;
};

/// Batches that follow one another.
using BatchPlans = std::span<const BatchPlan* const>;

}  // namespace rdmascope
