#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.h"

namespace rdmascope {

/// Tells a packet that another capture has shown already from one that is sent again. A packet
/// passed as often as any one capture shows it.
class FirstSightings {
 public:
  /// `memory` is how long after its first sighting a packet may turn up in another capture.
  explicit FirstSightings(Nanos memory) : memory_{memory} {}

  /// Starts to fetch what `is_new` will look at.
  void expect(std::uint64_t fingerprint) const {
    recent_.prefetch(fingerprint);
    older_.prefetch(fingerprint);
  }

  bool is_new(std::uint64_t fingerprint, std::uint16_t capture, Nanos time) {
    if (time - since_ > memory_ || recent_.size() == most_packets) {
      std::swap(recent_, older_);
      // Unlike clear(), this keeps the table's size.
      recent_.erase(recent_.begin(), recent_.end());
      since_ = time;
    }
    const auto [place, is_first] = recent_.try_emplace(fingerprint);
    Counts& counts = place->second;
    if (is_first) {
      if (const auto old = older_.find(fingerprint); old != older_.end()) counts = old->second;
    }
    std::uint8_t most = 0;
    int own = -1;
    for (int i = places - 1; i >= 0; --i) {
      most = std::max(most, counts.times[i]);
      if (counts.times[i] == 0 || counts.captures[i] == capture) own = i;
    }
    if (own < 0) return false;
    counts.captures[own] = capture;
    if (most == UINT8_MAX) return counts.times[own] == most;
    return ++counts.times[own] > most;
  }

 private:
  /// The sender's capture, the receiver's, and two mirrors between.
  static constexpr int places = 4;
  /// Just fits a table of 2^19 slots.
  static constexpr std::size_t most_packets = 450'000;

  struct Counts {
    std::uint16_t captures[places] = {};
    std::uint8_t times[places] = {};
  };

  Nanos memory_;
  Nanos since_ = 0;
  absl::flat_hash_map<std::uint64_t, Counts> recent_;
  absl::flat_hash_map<std::uint64_t, Counts> older_;
};

}  // namespace rdmascope
