#include "analysis/job/compute_gaps.h"

#include <algorithm>

namespace rdmascope::job {
namespace {

/// When some call was open, or some data was on its way.
Periods open_periods(const Island& island) {
  Periods open;
  for (const Link* link : island.links) {
    for (std::size_t i = 0; i < link->transfers.size(); ++i) {
      const Transfer& each = link->transfers[i];
      const Nanos start = each.called_earlier ? island.window.start
                          : each.has_call()   ? each.call.time
                                              : each.data.time;
      if (start == 0 || (i >= link->served && !link->reliable)) continue;
      open.add({start, std::max(start, i < link->served ? each.arrival() : island.window.end)});
    }
  }
  open.seal();
  return open;
}

Periods quiets_on(const Island& island) {
  Periods moving;
  for (const Link* link : island.links) {
    for (const Transfer& each : link->transfers) {
      if (each.has_data()) moving.add({each.data.time, each.arrival()});
    }
  }
  moving.add({island.window.end, island.window.end});
  moving.seal();
  return moving.gaps(0);
}

/// The first to end their computing send a little, and then wait for the rest. That short quiet
/// lies within the collective.
Periods without_false_starts(const Periods& gaps, const Island& island,
                             std::span<const History> histories) {
  const auto all_have_sent = [&](Nanos from) {
    Nanos latest = from;
    for (std::size_t party = 0; party < histories.size(); ++party) {
      if (!island.parties[party].out.empty())
        latest = std::max(latest, histories[party].next_data_from(from));
    }
    return latest;
  };
  Nanos longest = 0;
  for (const Period gap : gaps.list()) longest = std::max(longest, gap.length());
  Periods kept;
  Nanos under_way = all_have_sent(island.window.start);
  for (const Period gap : gaps.list()) {
    if (gap.start < under_way && 2 * gap.length() < longest) continue;
    kept.add(gap);
    longest = gap.length();
    under_way = all_have_sent(gap.end);
  }
  return kept;
}

}  // namespace

ComputeGaps find_compute_gaps(const Island& island, std::span<const History> histories,
                              const Periods& crowded, Nanos least) {
  ComputeGaps found;
  const Periods rests = open_periods(island).gaps(least);
  found.quiets = quiets_on(island);
  for (const Period quiet : found.quiets.list()) {
    const Nanos rest = rests.overlap(quiet);
    found.longest_wait = std::max(found.longest_wait, quiet.length() - rest);
    if (quiet.length() <= least) continue;
    if (2 * crowded.overlap(quiet) > quiet.length() - rest && 2 * rest < quiet.length()) {
      found.gaps.add(quiet);
    } else if (rest != 0) {
      found.gaps.add({quiet.start, std::min(quiet.end, rests.after(quiet.start)->end)});
      found.has_rests = true;
    }
  }
  found.gaps = without_false_starts(found.gaps, island, histories);
  return found;
}

}  // namespace rdmascope::job
