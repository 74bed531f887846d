// What happened when, in bounded space, for charts.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/observation.h"
#include "wire/flow_control/pause.h"

namespace rdmascope {

/// Sums over one interval.
struct TimeBin {
  /// The interval starts at index × Timeline::bin_width.
  std::int64_t index = 0;
  std::uint64_t new_bytes = 0;
  std::uint64_t resent_bytes = 0;
  std::uint32_t ce_marks = 0;
  std::uint32_t cnps = 0;
  std::uint32_t latency_samples = 0;
  Nanos latency_sum = 0;
  Nanos latency_most = 0;
  /// Frames that pause, by priority and then for all_priorities.
  std::array<std::uint32_t, all_priorities + 1> pauses{};

  void add(const TimeBin& other);
};

/// Those from `resent` on are anomalies.
enum class PointKind : std::uint8_t { data, ack, resent, nak, late };
inline constexpr std::size_t point_kind_count = 5;

struct SequencePoint {
  Nanos time = 0;
  std::int64_t sequence = 0;
  FrameNumber frame = 0;
  PointKind kind = PointKind::data;
};

struct StreamTimeline {
  StreamId stream = 0;
  /// Whether packets were left out.
  bool thinned = false;
  /// In time order.
  std::vector<SequencePoint> points;
};

struct Timeline {
  Nanos bin_width = microsecond;
  /// In time order. An interval in which nothing happened has none.
  std::vector<TimeBin> bins;
  std::vector<StreamTimeline> streams;
};

/// The most that a finished timeline holds.
struct TimelineBudget {
  std::size_t bins = 12'000;
  std::size_t points = 48'000;
};

}  // namespace rdmascope
