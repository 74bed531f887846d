#pragma once

#include <absl/container/inlined_vector.h>

#include <span>

#include "base/time.h"

namespace rdmascope {

/// When something happened, as spans with long calm between them. One span over all would make two
/// losses an hour apart look like an hour of loss.
class Episodes {
 public:
  /// Spans closer than this are one episode. It outlasts the usual retry timers.
  static constexpr Nanos calm = 10 * second;
  /// Past this many, the two that lie closest become one.
  static constexpr std::size_t most = 32;

  void add(const Span& span);
  void add(const Episodes& other) {
    for (const Span& span : other.spans_) add(span);
  }
  /// In time order.
  std::span<const Span> spans() const { return spans_; }

 private:
  absl::InlinedVector<Span, 1> spans_;
};

}  // namespace rdmascope
