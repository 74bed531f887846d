// What happened when, in bounded space, for charts.
#pragma once

#include <cstdint>
#include <vector>

#include "model/observation.h"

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

  void add(const TimeBin& other);
};

/// Both ends of an iWARP connection send data. As it is recorded, `data` is what goes_upward(), and
/// `data_back` what comes the other way. Its `nak` is a zero window.
enum class PointKind : std::uint8_t { data, ack, data_back, ack_back, resent, nak, rnr_nak, late };
inline constexpr std::size_t ordinary_point_kinds = 4;
inline constexpr std::size_t point_kind_count = 8;

constexpr bool is_anomaly(PointKind kind) { return kind >= PointKind::resent; }
constexpr PointKind seen_from_other_end(PointKind kind) {
  return is_anomaly(kind) ? kind : static_cast<PointKind>(static_cast<int>(kind) ^ 2);
}

/// Tells the two directions of a TCP connection apart.
inline bool goes_upward(const Address& src, std::uint32_t src_port, const Address& dst,
                        std::uint32_t dst_port) {
  return src_port != dst_port ? src_port < dst_port : src < dst;
}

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
  /// By id.
  std::vector<StreamTimeline> streams;
  /// The stream that the user asked to see, if any.
  StreamId chosen = no_stream;
};

/// The most that a finished timeline holds.
struct TimelineBudget {
  std::size_t bins = 12'000;
  std::size_t points = 72'000;
};

}  // namespace rdmascope
