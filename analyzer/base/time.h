#pragma once

#include <cstdint>

namespace rdmascope {

/// A length of time, or a moment counted from the Unix epoch, in nanoseconds.
using Nanos = std::int64_t;

inline constexpr Nanos microsecond = 1'000;
inline constexpr Nanos millisecond = 1'000'000;
inline constexpr Nanos second = 1'000'000'000;

/// Readers clamp timestamps to 0..latest_time (the year 2116), so no difference overflows.
inline constexpr Nanos latest_time = Nanos{1} << 62;

constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / second; }

/// Adds to a total of durations, which stops at latest_time however absurd the timestamps are.
constexpr void add_time(Nanos& total, Nanos duration) {
  if (duration > 0) total = duration < latest_time - total ? total + duration : latest_time;
}

/// Frames count from 1, as in Wireshark; 0 means none.
using FrameNumber = std::uint64_t;

/// A place in the capture.
struct Moment {
  FrameNumber frame = 0;
  Nanos time = 0;
};

/// The first and last of some events.
struct Span {
  Moment first;
  Moment last;

  bool empty() const { return first.frame == 0; }
  Nanos duration() const { return last.time > first.time ? last.time - first.time : 0; }

  void include(Moment moment) {
    if (moment.frame == 0) return;
    if (empty() || moment.frame < first.frame) first = moment;
    if (moment.frame >= last.frame) last = moment;
  }
  void include(const Span& other) {
    include(other.first);
    include(other.last);
  }
};

}  // namespace rdmascope
