#include "analysis/job/finished.h"

#include <algorithm>
#include <map>

#include "analysis/job/lateness.h"

namespace rdmascope::job {
namespace {

using LinkList = std::vector<const Link*>;

/// Whether `measure` is the same for all links that one clock times.
template <typename Measure>
bool is_level(const LinkList& links, Measure measure) {
  std::map<std::uint32_t, std::int64_t> levels;
  return std::ranges::all_of(links, [&](const Link* link) {
    const std::int64_t own = measure(*link);
    return levels.try_emplace(link->clock, own).first->second == own;
  });
}

/// In a whole collective all links carry the same, or each what it did in the one before. Where
/// collectives overlap, only the counts over the whole job come out level.
bool is_last_collective_whole(const LinkList& links) {
  const auto repeats = [](const Link* link) {
    return link->in_previous_collective == link->in_last_collective();
  };
  return is_level(links, [](const Link& link) { return link.in_last_collective(); }) ||
         is_level(links, [](const Link& link) { return link.earlier.value_or(0) + link.served; }) ||
         std::ranges::all_of(links, repeats);
}

/// Without the records' indexes, the links' counts have no common start but a compute gap. Calls
/// that were posted ahead then look like those that were never served.
bool lacks_a_start(const LinkList& links, const Standstill& stop) {
  if (std::ranges::all_of(links, &Link::is_indexed)) return false;
  if (!std::ranges::all_of(links, &Link::is_open)) {
    return stop.kind != Standstill::Kind::stopped_process &&
           std::ranges::none_of(links, &Link::last_collective);
  }
  // A wait may have been taken for a gap, unless a whole collective ends at it.
  const auto previous = [](const Link& link) { return link.in_previous_collective.value_or(0); };
  return !is_level(links, previous) ||
         std::ranges::any_of(links, [&](const Link* link) { return previous(*link) <= 0; });
}

/// With calls posted ahead, a finished job has every link open and many members that could send.
/// Only the records' indexes can show that one of those is behind.
bool looks_at_rest(const LastStates& last, const Standstill& stop) {
  if (!std::ranges::all_of(last.silent_links, &Link::is_open)) return false;
  if (stop.kind == Standstill::Kind::ambiguous) return true;
  if (last.is_indexed || stop.is_untraced()) return !last.is_indexed;
  const std::size_t in_view = std::ranges::count_if(last.members, &LastState::in_view);
  const std::size_t able = std::ranges::count_if(
      last.members, [](const LastState& state) { return state.in_view && state.could_send; });
  return able > std::max(few_of(in_view), stop.members.size());
}

/// A hang spreads, and leaves more links out of step than the capture's drops would.
bool rests_on_missed_packets(const LastStates& last, const Standstill& stop, const Facts& facts) {
  if (facts.totals.capture_missed_packets == 0) return false;
  if (stop.kind == Standstill::Kind::ambiguous) return true;
  const LinkList& links = last.silent_links;
  std::map<std::int64_t, std::size_t> by_count;
  std::size_t most_alike = 0;
  for (const Link* link : links)
    most_alike = std::max(most_alike, ++by_count[link->in_last_collective()]);
  const double missed_share = static_cast<double>(facts.totals.capture_missed_packets) /
                              static_cast<double>(facts.totals.rdma_packets);
  return static_cast<double>(links.size() - most_alike) <
         1 + 10 * missed_share * static_cast<double>(links.size());
}

}  // namespace

bool is_between_collectives(const LastStates& last) {
  const LinkList& links = last.silent_links;
  const auto is_as_before = [](const Link* link) { return link->is_open() == link->called_ahead; };
  const bool may_hide_calls = std::ranges::any_of(links, &Link::matched_by_order) &&
                              std::ranges::any_of(links, &Link::called_ahead);
  return is_last_collective_whole(links) &&
         (std::ranges::none_of(links, &Link::is_open) || may_hide_calls ||
          std::ranges::all_of(links, &Link::is_open) || std::ranges::all_of(links, is_as_before));
}

bool may_have_finished(const LastStates& last, const Standstill& stop, const Facts& facts) {
  return std::ranges::none_of(last.silent_links, &Link::is_open) ||
         lacks_a_start(last.silent_links, stop) || looks_at_rest(last, stop) ||
         rests_on_missed_packets(last, stop, facts);
}

}  // namespace rdmascope::job
