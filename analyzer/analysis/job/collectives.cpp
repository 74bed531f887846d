#include "analysis/job/collectives.h"

#include <utility>

#include "base/add_distinct.h"

namespace rdmascope::job {
namespace {

/// How many of a link's transfers precede those that began at `time` or later.
std::size_t transfers_before(const Link& link, Nanos time) {
  std::size_t count = link.served;
  while (count > 0 &&
         (!link.transfers[count - 1].has_data() || link.transfers[count - 1].data.time >= time)) {
    --count;
  }
  return count;
}

}  // namespace

std::vector<Collective> collectives_on(const Island& island, const Periods& gaps) {
  std::vector<Collective> found(gaps.list().size() + 1, {.start = latest_time});
  for (const Island::Party& party : island.parties) {
    std::vector<std::size_t> sent_in;
    for (const Link* link : party.out) {
      std::size_t current = found.size();
      std::uint32_t steps = 0;
      for (const Transfer& each : link->transfers) {
        if (!each.has_data()) continue;
        const std::size_t index = gaps.after(each.data.time) - gaps.list().begin();
        steps = std::exchange(current, index) == index ? steps + 1 : 1;
        if (steps == 1) sent_in.push_back(index);
        Collective& own = found[index];
        own.start = index != 0 ? gaps.list()[index - 1].end
                               : std::min(own.start, each.has_call() ? each.call.time : own.start);
        own.start = std::min(own.start, each.data.time);
        own.end = std::max(own.end, each.arrival());
        own.bytes += each.bytes;
        own.steps = std::max(own.steps, steps);
      }
    }
    sort_distinct(sent_in);
    for (const std::size_t index : sent_in) ++found[index].senders;
  }
  std::erase_if(found, [](const Collective& each) { return each.steps == 0; });
  return found;
}

void mark_last_collective(const Island& island, const Periods& gaps) {
  const std::vector<Period>& list = gaps.list();
  for (Link* link : island.links) {
    if (list.empty()) {
      link->before_last_collective = -static_cast<std::int64_t>(link->earlier.value_or(0));
      continue;
    }
    const Period gap = list.back();
    const std::size_t before = transfers_before(*link, gap.end);
    link->last_collective = gap.end;
    link->before_last_collective = static_cast<std::int64_t>(before);
    link->called_ahead = before < link->transfers.size() &&
                         link->transfers[before].call.time < gap.start + gap.length() / 2;
    if (list.size() > 1)
      link->in_previous_collective = before - transfers_before(*link, list[list.size() - 2].end);
  }
}

}  // namespace rdmascope::job
