// Who keeps a job waiting. A party holds the job up while it could act and does not. When many do
// so at once they are computing, and that is nobody's fault.
#pragma once

#include <vector>

#include "analysis/job/graph.h"

namespace rdmascope::job {

/// A stretch for which a party held the job up alone, or with few others.
struct Delay : Period {
  /// The party's output that ended it.
  const Link* link = nullptr;
  const Transfer* transfer = nullptr;
  bool ended_by_call = false;
};

/// A party's idleness before an output, from when it had all that it needed for that.
struct Pause : Delay {
  /// Earlier than `start` if it may have been at work before its receiver called.
  Nanos earliest_start = 0;
  /// The same, if it did not need its last input either.
  Nanos idle_since = 0;
};

/// Bounds on all the time that a party spent by itself, computing included.
struct OwnTime {
  /// Its silences from when its work was surely due.
  Nanos least = 0;
  /// The same silences from its previous output.
  Nanos most = 0;
};

struct Lateness {
  /// By party, in order.
  std::vector<std::vector<Delay>> delays;
  /// By party.
  std::vector<OwnTime> own_time;
  /// By party; none for one that is not judged.
  std::vector<std::vector<Pause>> pauses;
  /// The compute gaps between collectives.
  Periods gaps;
  /// Some of those have no call open. Otherwise receivers call ahead, while they still compute.
  bool has_rests = false;
  /// How soon a party usually sends once it can.
  Nanos reaction = 0;
  /// The longest that no data moved while a call was open.
  Nanos longest_wait = 0;
};

/// How many may hold a job up at once, and still be told from a compute gap.
inline std::size_t few_of(std::size_t parties) { return parties < 4 ? 1 : (parties - 1) / 3; }

/// Needs the links' due times. `flight` is how long a transfer usually takes.
Lateness measure_lateness(const Island& island, Nanos flight);
/// False where a compute gap would look like lateness.
bool can_tell_lateness(const Island& island, const Lateness& lateness);

}  // namespace rdmascope::job
