#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/prefetch.h"
#include "model/fabric/pause_facts.h"

namespace rdmascope {

/// The timer that a paused port runs for one priority, at one link speed.
struct PauseTimer {
  std::uint64_t speed = 0;
  /// The stretch in progress, if any.
  Span stretch;
  Nanos until = 0;
  /// A refresh this late still counts as in time, since timestamps are rounded.
  Nanos leeway = 0;
  /// The longest that any RDMA data came after the start of a stretch.
  Nanos slowest_stop = 0;

  std::uint64_t stretches = 0;
  /// Requests that came while the timer ran.
  std::uint64_t refreshes = 0;
  Nanos paused = 0;
  Span longest;
  PauseHistory history;
  /// Paused time beyond each of headroom_steps.
  std::array<Nanos, headroom_steps.size()> beyond{};
  /// Stretches that have ended and are yet to be announced.
  absl::InlinedVector<Span, 1> ended;

  bool holds(Nanos time) const { return !stretch.empty() && time < until; }

  /// With many ports, a record has left the cache by its next request.
  void prefetch_for_request() const {
    prefetch<sizeof(PauseTimer)>(this);
    if (!history.periods().empty()) prefetch<2 * cache_line>(&history.periods().back());
  }

  void advance_to(Nanos now) {
    if (now > until + leeway) expire();
  }

  /// A new request replaces the running timer, and 0 quanta end it.
  void request(Moment moment, std::uint16_t quanta) {
    advance_to(moment.time);
    if (quanta == 0 && stretch.empty()) return;
    if (stretch.empty()) {
      stretch.first = moment;
    } else if (quanta != 0) {
      ++refreshes;
    }
    stretch.last = moment;
    const Nanos duration = pause_duration(quanta, speed);
    until = quanta == 0 ? std::min(until, moment.time) : moment.time + duration;
    leeway = std::min(duration / 50, microsecond);
    if (quanta == 0) expire();
  }

  /// Lets the timer run out.
  void expire() {
    if (stretch.empty()) return;
    stretch.last.time = until;
    const Nanos length = stretch.duration();
    ++stretches;
    add_time(paused, length);
    history.add(stretch.first.time, until);
    for (std::size_t i = 0; i < beyond.size(); ++i) add_time(beyond[i], length - headroom_steps[i]);
    if (longest.empty() || length > longest.duration()) longest = stretch;
    ended.push_back(std::exchange(stretch, {}));
  }
};

}  // namespace rdmascope
