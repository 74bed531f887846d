// What is kept of one device's pauses while a capture is read, and how it becomes facts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/fabric/pause_facts.h"
#include "track/link/late_traffic.h"
#include "track/link/pause_timer.h"

namespace rdmascope {

/// A pause frame does not say how long its quanta last. Until the whole capture can hint at the
/// speed, a timer runs for each of these.
inline constexpr std::array<std::uint64_t, 8> ethernet_speeds{
    10'000'000'000,  25'000'000'000,  40'000'000'000,  50'000'000'000,
    100'000'000'000, 200'000'000'000, 400'000'000'000, 800'000'000'000};

constexpr std::size_t speed_index(std::uint64_t gigabits) {
  return std::find(ethernet_speeds.begin(), ethernet_speeds.end(), gigabits * 1'000'000'000) -
         ethernet_speeds.begin();
}

struct PauseRecord {
  /// Its place among the records.
  std::uint32_t number = 0;
  Pauses facts;
  /// One for a stated speed, or else one for each of ethernet_speeds.
  std::vector<PauseTimer> timers;
  /// Requests that followed another with no resume between.
  std::uint64_t repeats = 0;
  /// Those that came within about half of what the last request lasts at 10 Gb/s.
  std::uint64_t half_time_repeats = 0;
  Nanos half_time = 0;
  /// Those that came far sooner than any timer would need, and so say nothing of the speed.
  std::uint64_t hasty_repeats = 0;
  bool resumed = true;
  /// PauseTracker lists it as running.
  bool listed = false;
  /// The traffic during its pauses is no longer counted, to leave room for that of others.
  bool given_up = false;
  Nanos last_time = 0;
};

/// Settles the link speed, and which traffic the pauses address. `peak_rate` is the most bits a
/// second seen in one direction.
std::vector<Pauses> settle_pauses(std::span<const PauseRecord> records, const LateTallies& late,
                                  std::span<const ClassTraffic> classes, double peak_rate,
                                  const Span& capture);

}  // namespace rdmascope
