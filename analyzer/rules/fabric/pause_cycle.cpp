#include "rules/fabric/pause_cycle.h"

#include <algorithm>
#include <deque>

#include "rules/fabric/traffic.h"

namespace rdmascope {
namespace {

/// The longest holds come first, and a real cycle is among them.
constexpr std::size_t most_links_searched = 128;

bool same_device(const LinkEnd& a, const LinkEnd& b) {
  return (a.mac != 0 && a.mac == b.mac) || (!a.chassis.empty() && a.chassis == b.chassis);
}

/// The ports of a switch take their MACs from one small block.
bool same_block(const LinkEnd& a, const LinkEnd& b) {
  return a.mac != 0 && a.mac >> 8 == b.mac >> 8;
}

bool one_hop_further(const HeldLink& near, const HeldLink& far) {
  return std::any_of(near.crossings.begin(), near.crossings.end(), [&](const auto& here) {
    return std::any_of(far.crossings.begin(), far.crossings.end(), [&](const auto& there) {
      return here.src == there.src && here.dst == there.dst && here.ttl == there.ttl + 1;
    });
  });
}

/// Whether the device that pauses `link` is itself paused on `next`.
bool waits_for(const HeldLink& link, const HeldLink& next, bool guess) {
  if (link.priority != next.priority && std::max(link.priority, next.priority) != all_priorities) {
    return false;
  }
  if (&link == &next || are_opposite(link, next)) return false;
  if (same_device(link.pauser, next.waiter) || one_hop_further(link, next)) return true;
  const bool blocks_tell =
      !same_block(link.pauser, link.waiter) && !same_block(next.pauser, next.waiter);
  return guess && blocks_tell && same_block(link.pauser, next.waiter);
}

/// The shortest cycle through the first of `links`, or none.
std::vector<const HeldLink*> cycle_through_first(const std::vector<const HeldLink*>& links,
                                                 bool guess) {
  constexpr std::size_t unreached = ~std::size_t{0};
  std::vector<std::size_t> previous(links.size(), unreached);
  for (std::deque<std::size_t> queue{0}; !queue.empty(); queue.pop_front()) {
    for (std::size_t next = 0; next < links.size(); ++next) {
      if (previous[next] != unreached || !waits_for(*links[queue.front()], *links[next], guess))
        continue;
      previous[next] = queue.front();
      queue.push_back(next);
    }
    if (previous[0] == unreached) continue;
    std::vector<const HeldLink*> cycle;
    for (std::size_t at = previous[0]; at != 0; at = previous[at]) cycle.push_back(links[at]);
    cycle.push_back(links[0]);
    std::reverse(cycle.begin(), cycle.end());
    return cycle;
  }
  return {};
}

}  // namespace

bool are_opposite(const HeldLink& a, const HeldLink& b) {
  return a.pauser.mac != 0 && a.pauser.mac == b.waiter.mac && a.waiter.mac == b.pauser.mac;
}

Nanos held_together(const HeldLink& a, const HeldLink& b) {
  if (a.point == b.point || (a.aligned && b.aligned)) return overlap(a.span, b.span);
  return std::min(a.span.duration(), b.span.duration());
}

std::vector<PauseCycle> find_pause_cycles(std::span<const HeldLink> links, Nanos least) {
  std::vector<const HeldLink*> left;
  for (const HeldLink& link : links) {
    if (link.span.duration() >= least) left.push_back(&link);
  }
  std::stable_sort(left.begin(), left.end(),
                   [](auto* a, auto* b) { return a->span.duration() > b->span.duration(); });
  left.resize(std::min(left.size(), most_links_searched));

  std::vector<PauseCycle> cycles;
  while (!left.empty()) {
    std::vector<const HeldLink*> together;
    std::copy_if(left.begin(), left.end(), std::back_inserter(together),
                 [&](auto* link) { return held_together(*left[0], *link) >= least; });
    PauseCycle cycle{cycle_through_first(together, false), latest_time};
    if (cycle.links.empty()) cycle = {cycle_through_first(together, true), latest_time, true};
    for (const HeldLink* a : cycle.links) {
      for (const HeldLink* b : cycle.links)
        cycle.duration = std::min(cycle.duration, held_together(*a, *b));
    }
    left.erase(left.begin());
    if (cycle.links.empty() || cycle.duration < least) continue;
    // The links of a cycle often pause both ways, which is the same deadlock.
    for (const HeldLink* link : cycle.links) {
      std::erase_if(left,
                    [&](auto* other) { return other == link || are_opposite(*other, *link); });
    }
    cycles.push_back(std::move(cycle));
  }
  return cycles;
}

}  // namespace rdmascope
