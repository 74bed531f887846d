// The first reading of each capture, which finds how its clock differs from its neighbour's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>

#include "analysis/path/fingerprint.h"

namespace rdmascope {

struct ClockAlignment {
  /// What to take from the second point's times to get the first's. It includes a typical delay.
  Nanos offset = 0;
  /// How far from `offset` a packet's two times plausibly lie.
  Nanos margin = 0;
  /// When each point saw its first and last frame, both by the first point's clock.
  Nanos first[2] = {};
  Nanos last[2] = {};

  Nanos aligned(int side, Nanos time) const;
};

/// Keeps the packets whose fingerprints are lowest. Every point thus keeps the same packets, and a
/// bounded sample still finds a small overlap.
class ClockSurvey {
 public:
  explicit ClockSurvey(FingerprintDepth depth) : depth_{depth} {}

  void add(const Packet& packet);
  bool saw_cut_headers() const { return saw_cut_headers_; }

  /// Nothing if the two share no packet.
  friend std::optional<ClockAlignment> align_clocks(const ClockSurvey& a, const ClockSurvey& b);

 private:
  struct Sample {
    Nanos first_time = 0;
    bool repeated = false;
  };

  FingerprintDepth depth_;
  absl::flat_hash_map<std::uint64_t, Sample> samples_;
  std::uint64_t highest_kept_ = UINT64_MAX;
  Nanos first_ = latest_time;
  Nanos last_ = 0;
  bool saw_cut_headers_ = false;
};

}  // namespace rdmascope
