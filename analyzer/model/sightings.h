#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>

#include "base/time.h"

namespace rdmascope {

/// Like events: how many, when, and the first few frames.
struct Sightings {
  static constexpr std::size_t most_frames = 6;

  std::uint64_t count = 0;
  Span span;
  absl::InlinedVector<FrameNumber, most_frames> frames;

  explicit operator bool() const { return count != 0; }

  void add(Moment moment, std::uint64_t events = 1) {
    count += events;
    span.include(moment);
    if (frames.size() < most_frames) frames.push_back(moment.frame);
  }
  void add(const Sightings& other) {
    count += other.count;
    span.include(other.span);
    for (const FrameNumber frame : other.frames) {
      if (frames.size() < most_frames) frames.push_back(frame);
    }
  }
};

}  // namespace rdmascope
