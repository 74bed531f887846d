#include "analysis/path/matcher.h"

#include <algorithm>
#include <utility>

namespace rdmascope {
namespace {

/// Packets that share this stand in the same switch queues, and so keep their order.
std::uint64_t queue_of(const Passage& passage) {
  return std::uint64_t{passage.direction} << 16 | passage.dscp << 8 |
         (passage.duty == Duty::cnp ? 1 : 0);
}

}  // namespace

// A pause can hold a packet for hundreds of milliseconds, however quick the rest are.
PassageMatcher::PassageMatcher(const ClockAlignment& clocks, Listener& listener)
    : clocks_{clocks}, look_ahead_{std::max(second, 2 * clocks.margin)}, listener_{listener} {}

int PassageMatcher::side_wanted() const {
  if (sides_[0].ended) return sides_[1].ended ? -1 : 1;
  return sides_[1].ended || sides_[0].newest <= sides_[1].newest ? 0 : 1;
}

void PassageMatcher::add(int side, const Passage& passage) {
  Side& own = sides_[side];
  const Place place = own.front + own.queue.size();
  own.queue.push_back({passage});
  own.newest = passage.aligned_time;
  Twins& twins = twins_[passage.fingerprint][side];
  (twins.count++ == 0 ? twins.first : own.at(twins.last).next_twin) = place;
  twins.last = place;
  if (passage.direction >= usual_delay_.size()) usual_delay_.resize(passage.direction + 1);
  decide_ripe();
}

void PassageMatcher::end(int side) {
  sides_[side].ended = true;
  sides_[side].newest = INT64_MAX;
  decide_ripe();
}

void PassageMatcher::decide_ripe() {
  const auto front_time = [this](int side) {
    return sides_[side].queue.empty() ? INT64_MAX : sides_[side].queue.front().passage.aligned_time;
  };
  const Nanos read_up_to = std::min(sides_[0].newest, sides_[1].newest);
  while (!sides_[0].queue.empty() || !sides_[1].queue.empty()) {
    const int oldest = front_time(0) <= front_time(1) ? 0 : 1;
    const bool full = std::max(sides_[0].queue.size(), sides_[1].queue.size()) > most_waiting;
    if (!full && front_time(oldest) + look_ahead_ > read_up_to) return;
    decide_front(oldest);
  }
}

void PassageMatcher::decide_front(int side) {
  Side& own = sides_[side];
  while (own.queue.front().undecided) find_partner(side);
  const Waiting& front = own.queue.front();
  Outcome outcome = Outcome::matched;
  if (front.matched) {
    if (front.passage.aligned_time <= clocks_.first[1 - side] + 2 * clocks_.margin) {
      own.begun.insert(queue_of(front.passage));
    }
  } else {
    outcome = in_overlap(side, front.passage) ? Outcome::unmatched : Outcome::outside_overlap;
    const bool hurried = sides_[1 - side].newest < front.passage.aligned_time + clocks_.margin;
    if (outcome == Outcome::unmatched && hurried && first_hurried_.frame == 0) {
      first_hurried_ = front.passage.moment;
    }
  }
  listener_.on_decided(side, front.passage, outcome);
  own.queue.pop_front();
  ++own.front;
}

/// Decides the front passage of `side`, or else sets aside one of its twins at the other side.
void PassageMatcher::find_partner(int side) {
  const auto entry = twins_.find(sides_[side].queue.front().passage.fingerprint);
  Twins& own = entry->second[side];
  Twins& other = entry->second[1 - side];
  if (other.count == 0 || belongs_to_next_twin(side, own, other)) {
    take_first(side, own);
  } else if (belongs_to_next_twin(1 - side, other, own)) {
    take_first(1 - side, other);
  } else {
    const bool sure = own.count == 1 && other.count == 1;
    Waiting& at_0 = take_first(0, entry->second[0]);
    Waiting& at_1 = take_first(1, entry->second[1]);
    at_0.matched = at_1.matched = true;
    if (sure)
      usual_delay_[at_0.passage.direction] = at_1.passage.aligned_time - at_0.passage.aligned_time;
    listener_.on_match(at_0.passage, at_1.passage, sure);
  }
  if (own.count == 0 && other.count == 0) twins_.erase(entry);
}

/// Whether the first of `other` is better taken for the second of `own` than for the first.
bool PassageMatcher::belongs_to_next_twin(int side, const Twins& own, const Twins& other) {
  if (own.count < 2) return false;
  const Waiting& first = sides_[side].at(own.first);
  const Passage& next = sides_[side].at(first.next_twin).passage;
  const Passage& partner = sides_[1 - side].at(other.first).passage;
  if (first.passage.copy != next.copy && own.count > other.count) {
    // A copy is the likeliest to have no partner.
    if (first.passage.copy != partner.copy) return true;
    if (next.copy) return false;
  }
  const auto misfit = [&](const Passage& candidate) {
    const __int128_t delay = partner.aligned_time - candidate.aligned_time;
    const __int128_t error = (side == 0 ? delay : -delay) - usual_delay_[partner.direction];
    return error < 0 ? -error : error;
  };
  // With as many at each side, order says more than time, which queueing blurs.
  const bool surplus = own.count > other.count || misfit(first.passage) > clocks_.margin;
  return surplus && misfit(next) < misfit(first.passage);
}

PassageMatcher::Waiting& PassageMatcher::take_first(int side, Twins& twins) {
  Waiting& first = sides_[side].at(twins.first);
  first.undecided = false;
  twins.first = first.next_twin;
  --twins.count;
  return first;
}

/// Near an end of the other capture, times cannot tell, but the packets queued around this one can.
bool PassageMatcher::in_overlap(int side, const Passage& passage) {
  Side& own = sides_[side];
  const int other = 1 - side;
  const Nanos time = passage.aligned_time;
  if (time <= clocks_.first[other] + clocks_.margin && !own.begun.contains(queue_of(passage)))
    return false;
  if (time < clocks_.last[other] - clocks_.margin) return true;
  if (!sides_[other].ended) return false;
  if (!std::exchange(own.knows_last_shared, true)) {
    for (const Waiting& waiting : own.queue) {
      if (waiting.passage.aligned_time > clocks_.last[other] + clocks_.margin) continue;
      const auto twins = twins_.find(waiting.passage.fingerprint);
      const bool will_match =
          waiting.undecided && twins->second[other].count >= twins->second[side].count;
      if (waiting.matched || will_match) {
        own.last_shared[queue_of(waiting.passage)] = waiting.passage.moment.frame;
      }
    }
  }
  const auto last = own.last_shared.find(queue_of(passage));
  return last != own.last_shared.end() && passage.moment.frame < last->second;
}

}  // namespace rdmascope
