// Who keeps a job waiting, and when all are only computing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/job/graph.h"
#include "analysis/job/pauses.h"

namespace rdmascope::job {

/// How the parties of one island spend their time.
struct Lateness {
  const Island* island = nullptr;
  /// By party.
  std::vector<Idleness> idleness;
  /// The same if there is a barrier after each round. Empty if there cannot be one.
  std::vector<Idleness> behind_barriers;
  /// By party and in order, as much of its unusual pauses as it spent alone, or with few others.
  std::vector<std::vector<Pause>> delays;
  /// False where a compute gap would look like such a delay.
  bool tells_delays = false;
  /// When no data moved.
  Periods quiets;
  /// Those of them that are compute gaps between collectives.
  Periods gaps;
  /// Some of those have no call open. Otherwise receivers call ahead, while they still compute.
  bool has_rests = false;
  /// How long a party usually takes to send once it can, and a transfer to arrive.
  Nanos step = 0;
  /// The second of those alone, with a port to itself.
  Nanos flight = 0;
  /// The longest that no data moved while a call was open.
  Nanos longest_wait = 0;
};

/// How many may hold a job up at once, and still be told from a compute gap.
inline std::size_t few_of(std::size_t parties) { return parties < 4 ? 1 : (parties - 1) / 3; }

/// Needs the links' due times. `flight` is how long a transfer usually takes.
Lateness measure_lateness(const Island& island, Nanos flight);
/// Fills in the delays on all of a job's islands.
void find_delays(std::span<Lateness> islands);

enum class Among : std::uint8_t { all, judged };
/// When more than `few` parties are in pauses that are longer than `least`.
Periods crowded_times(const Lateness& lateness, Among among, std::size_t few, Nanos least);

}  // namespace rdmascope::job
