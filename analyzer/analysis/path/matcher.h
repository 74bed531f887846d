#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "analysis/path/clock_survey.h"
#include "analysis/path/passage.h"
#include "model/limits.h"

namespace rdmascope {

/// Pairs the passages at a segment's two points. Each is decided only once both captures have been
/// read well past it, so that a lost packet is not taken for its own identical retransmission.
class PassageMatcher {
 public:
  enum class Outcome : std::uint8_t {
    matched,
    /// The other point was capturing, and lacks it.
    unmatched,
    /// The other point was not capturing, or may not have been.
    outside_overlap,
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    /// `sure` unless identical packets were near, which leaves the two times in doubt.
    virtual void on_match(const Passage& at_0, const Passage& at_1, bool sure) = 0;
    /// For every passage, in its capture's order.
    virtual void on_decided(int side, const Passage& passage, Outcome outcome) = 0;
  };

  static constexpr std::size_t most_waiting = path_look_ahead_limit.value;

  PassageMatcher(const ClockAlignment& clocks, Listener& listener);

  /// The side that must be given a passage, or ended, next; -1 when both have ended.
  int side_wanted() const;
  void add(int side, const Passage& passage);
  void end(int side);

  /// The first passage left unmatched because `most_waiting` cut the look-ahead short.
  Moment first_hurried() const { return first_hurried_; }

 private:
  /// Counts the passages of one side. It may wrap, as only differences matter.
  using Place = std::uint32_t;

  struct Waiting {
    Passage passage;
    Place next_twin = 0;
    bool undecided = true;
    bool matched = false;
  };
  /// The undecided passages of one fingerprint at one side, oldest first.
  struct Twins {
    Place first = 0;
    Place last = 0;
    std::uint32_t count = 0;
  };
  struct Side {
    std::deque<Waiting> queue;
    Place front = 0;
    Nanos newest = INT64_MIN;
    bool ended = false;
    /// Queues in which a packet has matched, which shows that the overlap has begun for them.
    absl::flat_hash_set<std::uint64_t> begun;
    /// By queue, the last frame that the other side has too. Filled when the other side has ended.
    absl::flat_hash_map<std::uint64_t, FrameNumber> last_shared;
    bool knows_last_shared = false;

    Waiting& at(Place place) { return queue[place - front]; }
  };

  void decide_ripe();
  void decide_front(int side);
  void find_partner(int side);
  bool belongs_to_next_twin(int side, const Twins& own, const Twins& other);
  Waiting& take_first(int side, Twins& twins);
  bool in_overlap(int side, const Passage& passage);

  ClockAlignment clocks_;
  Nanos look_ahead_;
  Listener& listener_;
  Side sides_[2];
  absl::flat_hash_map<std::uint64_t, std::array<Twins, 2>> twins_;
  /// By direction: side 1's aligned time minus side 0's, at the last sure match.
  std::vector<Nanos> usual_delay_;
  Moment first_hurried_;
};

}  // namespace rdmascope
