#include "analysis/job/collectives.h"

#include <algorithm>
#include <optional>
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

/// A wait for a slow rank may have been taken for a compute gap. At a true one, all links have
/// carried equally many transfers, or do so from there to the end.
std::size_t gap_before_last_collective(const Island& island, const std::vector<Period>& gaps) {
  constexpr std::size_t most_tried = 4;
  const auto latest_where = [&](auto test) -> std::optional<std::size_t> {
    for (std::size_t i = gaps.size(); i-- > 0 && gaps.size() - i <= most_tried;) {
      if (test(gaps[i].end)) return i;
    }
    return std::nullopt;
  };
  const auto is_level = [&](auto count) {
    const auto first = count(*island.links[0]);
    return std::ranges::all_of(island.links,
                               [&](const Link* link) { return count(*link) == first; });
  };
  const auto is_level_before = [&](Nanos time) {
    return std::ranges::all_of(island.links, &Link::is_indexed) && is_level([&](const Link& link) {
             return link.earlier.value_or(0) + transfers_before(link, time);
           });
  };
  const auto has_data_after = [&](Nanos time) {
    return std::ranges::any_of(island.links, [&](const Link* link) {
      return transfers_before(*link, time) < link->served;
    });
  };
  const auto is_level_after = [&](Nanos time) {
    return has_data_after(time) &&
           is_level([&](const Link& link) { return link.served - transfers_before(link, time); });
  };
  std::optional<std::size_t> found = latest_where(is_level_before);
  if (!found) found = latest_where(is_level_after);
  if (!found) found = latest_where(has_data_after);
  return found.value_or(gaps.size() - 1);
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
  const std::size_t last = gap_before_last_collective(island, list);
  for (Link* link : island.links) {
    if (list.empty()) {
      link->before_last_collective = -static_cast<std::int64_t>(link->earlier.value_or(0));
      continue;
    }
    const Period gap = list[last];
    const std::size_t before = transfers_before(*link, gap.end);
    link->last_collective = gap.end;
    link->before_last_collective = static_cast<std::int64_t>(before);
    link->called_ahead = before < link->transfers.size() &&
                         link->transfers[before].call.time < gap.start + gap.length() / 2;
    if (last > 0)
      link->in_previous_collective = before - transfers_before(*link, list[last - 1].end);
  }
}

}  // namespace rdmascope::job
