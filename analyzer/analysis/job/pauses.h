// The time that a party spends by itself, on its computing or for no good reason.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "analysis/job/history.h"

namespace rdmascope::job {

/// Shorter idleness is lost in the timing of packets.
inline constexpr Nanos least_pause = 10 * microsecond;

/// A stretch in which a party had all that it needed for its next output, and did not make it.
struct Pause : Period {
  /// The output that ended it.
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;
  /// When it had its input. That is before the start if its receiver called later.
  Nanos ready = 0;
  /// When it had last sent data.
  Nanos silent_since = 0;
  /// From when the party had received more than it had sent.
  Nanos behind_since = latest_time;
  /// False if it ended just after some input, which may be what the party was waiting for.
  bool is_sure = true;
  /// It is two pauses in a row.
  bool is_joined = false;

  bool is_call() const { return end != transfer->data.time; }
};

inline Nanos total_of(const std::vector<Pause>& pauses) {
  Nanos total = 0;
  for (const Pause& each : pauses) total += each.length();
  return total;
}

inline std::vector<Pause> longest_first(std::vector<Pause> pauses) {
  std::ranges::stable_sort(pauses, std::greater{}, &Pause::length);
  return pauses;
}

/// Bounds on one party's own work. Work that ends while the party still waits leaves no trace, so
/// its pauses may be too few, but each piece of work lies within one of its silences.
struct Idleness {
  /// In order.
  std::vector<Pause> pauses;
  std::vector<Nanos> silences;

  std::vector<Pause> sure_pauses() const {
    std::vector<Pause> sure = pauses;
    std::erase_if(sure, [](const Pause& each) { return !each.is_sure; });
    return sure;
  }
};

/// Needs the links' due times. An output within `prompt` of an input may have been waiting for it.
/// No pause begins before the end of the last of the `barriers` that has begun.
Idleness idleness_of(const History& history, Period window, Nanos prompt,
                     std::span<const Period> barriers = {});

/// Where a barrier may lie: wherever all parties have sent equally many transfers, from the last
/// send to the last arrival. Empty if that cannot be told.
std::vector<Period> ends_of_rounds(const Island& island);

}  // namespace rdmascope::job
