#include "analysis/job/activities.h"

namespace rdmascope::job {

void add_activities(Job& job, const Island& island, const Lateness& lateness) {
  constexpr Nanos most_bars = 40'000;
  const Nanos bars_each = std::clamp<Nanos>(most_bars / job.members.size(), 16, 2'000);
  const Nanos grain = (job.end - job.start) / bars_each;
  for (std::size_t i = 0; i < island.parties.size(); ++i) {
    const Island::Party& party = island.parties[i];
    const auto add = [&](Activity::Kind kind, const auto& periods) {
      const std::size_t first = job.activities.size();
      // A member with few periods keeps them all.
      const Nanos least_gap = static_cast<Nanos>(periods.size()) > bars_each ? grain : 0;
      for (const Period& period : periods) {
        if (job.activities.size() > first &&
            period.start - job.activities.back().end <= least_gap) {
          job.activities.back().end = period.end;
        } else {
          job.activities.push_back({party.member, kind, period.start, period.end});
        }
      }
    };
    Periods sending;
    for (const Link* link : party.out) {
      for (const Transfer& each : link->transfers) {
        if (each.has_data()) sending.add({each.data.time, each.arrival()});
      }
    }
    sending.seal();
    add(Activity::Kind::sending, sending.list());
    if (!party.judged || !lateness.tells_delays) continue;
    add(Activity::Kind::late, lateness.delays[i]);
    Nanos late = 0;
    for (const Pause& delay : lateness.delays[i]) late += delay.length();
    job.members[party.member].late = late;
  }
}

}  // namespace rdmascope::job
