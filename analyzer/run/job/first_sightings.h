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
  explicit FirstSightings(Nanos memory) : memory_{memory} { recent_.reserve(least_room); }

  /// `witnesses` is how many captures may show the packet.
  bool is_new(std::uint64_t fingerprint, std::uint16_t capture, std::uint16_t witnesses,
              Nanos time) {
    if (witnesses == 1) return true;
    if (time - since_ > memory_ || recent_.size() == most_packets) {
      std::swap(recent_, older_);
      recent_.clear();
      recent_.reserve(least_room);
      since_ = time;
    }
    const auto [place, is_first] = recent_.try_emplace(fingerprint);
    Counts& counts = place->second;
    if (is_first && !older_.empty()) {
      if (const auto old = older_.extract(fingerprint)) counts = old.mapped();
    }
    const bool passes = counts.add(capture);
    // Once all have shown it equally often there is nothing to remember, so the table holds little
    // more than the packets in flight.
    if (counts.are_even(witnesses)) recent_.erase(place);
    return passes;
  }

 private:
  /// The sender's capture, the receiver's, and two mirrors between.
  static constexpr int places = 4;
  /// In a fuller table each erasure would leave a mark, and those must be swept.
  static constexpr std::size_t least_room = 2'048;
  /// Just fits a table of 2^19 slots.
  static constexpr std::size_t most_packets = 450'000;

  struct Counts {
    std::uint16_t captures[places] = {};
    std::uint8_t times[places] = {};

    /// Whether that capture has now shown it more often than any had.
    bool add(std::uint16_t capture) {
      const std::uint8_t most = std::ranges::max(times);
      for (int own = 0; own < places; ++own) {
        if (times[own] != 0 && captures[own] != capture) continue;
        captures[own] = capture;
        return most == UINT8_MAX ? times[own] == most : ++times[own] > most;
      }
      return false;
    }
    bool are_even(std::uint16_t witnesses) const {
      return std::ranges::count(times, times[0]) == witnesses;
    }
  };

  Nanos memory_;
  Nanos since_ = 0;
  absl::flat_hash_map<std::uint64_t, Counts> recent_;
  absl::flat_hash_map<std::uint64_t, Counts> older_;
};

}  // namespace rdmascope
