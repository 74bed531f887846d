#include "track/link/pause_record.h"

#include <algorithm>
#include <map>
#include <utility>

namespace rdmascope {
namespace {

constexpr std::size_t most_classes_per_pause = 4'096;
/// The absence of fewer packets than this may be chance.
constexpr double telling_packets = 4;

/// The traffic that a record's pauses may address, by the neighbour that sends it.
class Audience {
 public:
  Audience(const PauseRecord& record, const LateTallies& late,
           std::span<const ClassTraffic> classes)
      : record_{record}, late_{late} {
    const Pauses& pauses = record.facts;
    // A tap may give each direction an interface of its own, so others are a second choice.
    int best = 0;
    for (ClassId id = 0; id < classes.size(); ++id) {
      const ClassTraffic& traffic = classes[id];
      if (traffic.carrier == Carrier::infiniband || traffic.cargo == Cargo::management ||
          (traffic.src_mac == pauses.sender && pauses.sender != 0)) {
        continue;
      }
      const bool addressed = traffic.dst_mac == pauses.sender && pauses.sender != 0;
      const int fit = 1 + (addressed ? 2 : 0) + (traffic.interface == pauses.interface ? 1 : 0);
      if (fit < best) continue;
      if (fit > std::exchange(best, fit)) classes_.clear();
      const bool in_class =
          pauses.priority == all_priorities || traffic.priority.value == pauses.priority;
      if (in_class && classes_.size() < most_classes_per_pause) classes_.push_back(id);
    }
    direction_known_ = best > 2;
    for (const ClassId id : classes_) add_sender(id, classes[id]);
    // Seen one way only, the traffic may be travelling with the pause frames and not against them.
    judgeable_ = direction_known_ || senders_.size() > 1 ||
                 (!classes_.empty() && is_answered(classes[classes_[0]], classes));
  }

  bool direction_known() const { return direction_known_; }
  const std::vector<ClassId>& classes() const { return classes_; }

  /// A sender with no late packets counts as stopped if `least_due` or more were to be expected.
  Overrun overrun(std::size_t timer, std::size_t step, double least_due = 0) const {
    Overrun result;
    if (!judgeable_ || span_.duration() == 0) return result;
    result.expected = due(packets_, timer, step);
    for (const auto& [key, sender] : senders_) {
      const std::uint64_t late = late_count(sender, timer, step);
      // Several ports may share one MAC in a mirror: the one that stopped was the one paused.
      const bool matters = direction_known_ ? sender.bytes >= bytes_ / 20 : sender.packets > 2;
      if (late == 0 && matters && due(sender.packets, timer, step) >= least_due)
        return {0, result.expected};
      result.packets += late;
    }
    return result;
  }

  /// Where the direction is unknown, leaves out the senders that keep their pace through the
  /// pauses. Returns how many late packets they had.
  std::uint64_t drop_unaffected(std::size_t timer) {
    if (direction_known_) return 0;
    std::uint64_t dropped = 0;
    for (const auto& [key, sender] : senders_) {
      const Overrun own{late_count(sender, timer, usual_headroom_step),
                        due(sender.packets, timer, usual_headroom_step)};
      if (own.expected < telling_packets || !own.keeps_going()) continue;
      dropped += own.packets;
      const std::vector<ClassId>& ids = sender.classes;
      std::erase_if(classes_,
                    [&](ClassId id) { return std::binary_search(ids.begin(), ids.end(), id); });
    }
    return dropped;
  }
  bool judgeable() const { return judgeable_; }

  Span late_packets(std::size_t timer) const {
    Span span;
    for (const ClassId id : classes_) {
      if (const LateTraffic* tally = tally_of(id, timer)) span.include(tally->span);
    }
    return span;
  }

  /// The most requests that any one class ran through.
  std::uint64_t requests_overrun(std::size_t timer) const {
    std::uint64_t most = 0;
    for (const ClassId id : classes_) {
      if (const LateTraffic* tally = tally_of(id, timer))
        most = std::max<std::uint64_t>(most, tally->requests);
    }
    return most;
  }

 private:
  struct Sender {
    std::uint64_t packets = 0;
    std::uint64_t bytes = 0;
    std::vector<ClassId> classes;
  };

  const LateTraffic* tally_of(ClassId id, std::size_t timer) const {
    const auto of_class = late_.find(id);
    if (of_class == late_.end()) return nullptr;
    const auto own = of_class->second.find(record_.number);
    return own != of_class->second.end() ? &own->second[timer] : nullptr;
  }

  /// How many of that many packets would come beyond a headroom, were they evenly paced.
  double due(std::uint64_t packets, std::size_t timer, std::size_t step) const {
    if (span_.duration() == 0) return 0;
    return static_cast<double>(packets) * static_cast<double>(record_.timers[timer].beyond[step]) /
           static_cast<double>(span_.duration());
  }

  std::uint64_t late_count(const Sender& sender, std::size_t timer, std::size_t step) const {
    std::uint64_t late = 0;
    for (const ClassId id : sender.classes) {
      const LateTraffic* tally = tally_of(id, timer);
      for (std::size_t i = step; tally != nullptr && i < headroom_steps.size(); ++i)
        late += tally->packets[i];
    }
    return late;
  }

  static bool is_answered(const ClassTraffic& traffic, std::span<const ClassTraffic> classes) {
    return std::any_of(classes.begin(), classes.end(), [&](const ClassTraffic& other) {
      return other.src == traffic.dst && other.dst == traffic.src;
    });
  }

  void add_sender(ClassId id, const ClassTraffic& traffic) {
    constexpr Nanos slack = 10 * millisecond;
    const Span& pauses = record_.facts.requests.span;
    const bool absent = traffic.span.last.time < pauses.first.time - slack ||
                        traffic.span.first.time - slack > pauses.last.time;
    if (absent && direction_known_) return;
    Sender& sender =
        senders_[{traffic.interface, traffic.src_mac != 0 ? traffic.src_mac : traffic.src.low()}];
    sender.packets += traffic.packets;
    sender.bytes += traffic.bytes;
    sender.classes.push_back(id);
    packets_ += traffic.packets;
    bytes_ += traffic.bytes;
    span_.include(traffic.span);
  }

  const PauseRecord& record_;
  const LateTallies& late_;
  std::vector<ClassId> classes_;
  std::map<std::pair<std::uint16_t, std::uint64_t>, Sender> senders_;
  std::uint64_t packets_ = 0;
  std::uint64_t bytes_ = 0;
  Span span_;
  bool direction_known_ = false;
  bool judgeable_ = false;
};

/// Indexes into a record's timers.
struct SpeedChoice {
  std::size_t likely = 0;
  std::size_t slowest = 0;
  SpeedSource source = SpeedSource::assumed;
};

SpeedChoice infer_speed(const PauseRecord& record, const Audience& audience, double peak_rate) {
  const std::size_t count = ethernet_speeds.size();
  const auto speed = [](std::size_t i) { return static_cast<double>(ethernet_speeds[i]); };
  std::size_t slowest = speed_index(10);
  while (slowest + 1 < count && 1.05 * speed(slowest) < peak_rate) ++slowest;

  // Traffic that stops, and starts again by itself, shows when the timer ran out.
  if (audience.overrun(slowest, usual_headroom_step).keeps_going()) {
    for (std::size_t i = slowest + 1; i < count; ++i) {
      const Overrun overrun = audience.overrun(i, usual_headroom_step, telling_packets);
      if (overrun.expected >= telling_packets && !overrun.keeps_going())
        return {i, i, SpeedSource::traffic};
    }
  }
  if (peak_rate >= 0.8 * speed(slowest)) return {slowest, slowest, SpeedSource::traffic};
  // A device that wants a port to stay paused asks again before the timer runs out.
  const std::uint64_t nearly_all = record.repeats - record.repeats / 10;
  // Almost any rhythm would bridge the long pauses of 10 Gb/s, so there it must be the usual one.
  const std::size_t least =
      std::max(slowest, speed_index(record.half_time_repeats >= nearly_all ? 10 : 25));
  const bool has_rhythm = record.repeats >= 8 && record.hasty_repeats < record.repeats / 2;
  for (std::size_t i = speed_index(400) + 1; has_rhythm && i-- > least;) {
    if (record.timers[i].refreshes >= nearly_all) {
      // Jitter may break the pause at that speed, and a real device leaves a margin.
      const bool tight = i > least && record.timers[i].refreshes < record.timers[i - 1].refreshes;
      return {tight ? i - 1 : i, slowest, SpeedSource::refreshes};
    }
  }
  return {std::max(slowest, speed_index(100)), slowest, SpeedSource::assumed};
}

Pauses settle(const PauseRecord& record, Audience audience, SpeedChoice choice,
              std::span<const ClassTraffic> classes, const Span& capture) {
  Pauses pauses = record.facts;
  const PauseTimer& timer = record.timers[choice.likely];
  pauses.speed = {timer.speed, choice.source};
  pauses.stretches = timer.stretches;
  pauses.paused = timer.paused;
  pauses.longest = timer.longest;
  pauses.history = timer.history;
  pauses.slowest_stop = timer.slowest_stop;
  pauses.longest_if_slow = record.timers[choice.slowest].longest.duration();
  const Nanos whole = std::max(capture.last.time, timer.until) - capture.first.time;
  if (whole > 0) {
    pauses.paused_percent =
        std::min(100.0, 100.0 * static_cast<double>(timer.paused) / static_cast<double>(whole));
  }
  pauses.direction_known = audience.direction_known();
  for (std::size_t step = 0; step < headroom_steps.size(); ++step) {
    pauses.overruns[step] = audience.overrun(choice.likely, step);
  }
  pauses.late_packets = audience.late_packets(choice.likely);
  // Without its resume, a pause seems to last into the next one, so two requests seem ignored.
  const std::uint64_t requests = pauses.requests.count;
  pauses.resumes_may_be_missing =
      pauses.resumes != 0 && (requests >= 4 || requests > pauses.resumes) &&
      audience.requests_overrun(choice.likely) <=
          std::max<std::uint64_t>(2, std::min(requests, pauses.resumes) / 4);
  // A pause lasts at least as long as it would on a fast link.
  const std::size_t fast =
      pauses.speed.stated() ? choice.likely : std::max(choice.likely, speed_index(400));
  pauses.overrun_doubtful =
      !pauses.speed.stated() &&
      !audience.overrun(fast, usual_headroom_step, telling_packets).keeps_going();
  if (!pauses.overruns[usual_headroom_step].keeps_going()) {
    const std::uint64_t unaffected = audience.drop_unaffected(fast);
    if (!audience.judgeable()) pauses.unplaced_packets = unaffected;
  }
  for (const ClassId id : audience.classes()) {
    if (classes[id].cargo == Cargo::data && !record.given_up) pauses.classes.push_back(id);
  }
  return pauses;
}

}  // namespace

std::vector<Pauses> settle_pauses(std::span<const PauseRecord> records, const LateTallies& late,
                                  std::span<const ClassTraffic> classes, double peak_rate,
                                  const Span& capture) {
  std::vector<const PauseRecord*> busiest_first;
  for (const PauseRecord& record : records) {
    if (record.facts.requests) busiest_first.push_back(&record);
  }
  std::stable_sort(busiest_first.begin(), busiest_first.end(), [](auto* a, auto* b) {
    return a->facts.requests.count > b->facts.requests.count;
  });
  // A port has one speed, which its busiest priority shows best.
  std::map<std::pair<std::uint16_t, Mac>, SpeedChoice> choices;
  std::vector<Pauses> settled;
  for (const PauseRecord* running : busiest_first) {
    // The timers run out in a copy, since more packets may follow.
    PauseRecord record = *running;
    for (PauseTimer& timer : record.timers) timer.expire();
    Audience audience{record, late, classes};
    SpeedChoice choice{.source = record.facts.speed.source};
    if (!record.facts.speed.stated()) {
      const std::pair port{record.facts.interface, record.facts.sender};
      if (!choices.contains(port)) choices[port] = infer_speed(record, audience, peak_rate);
      choice = choices[port];
    }
    settled.push_back(settle(record, std::move(audience), choice, classes, capture));
  }
  std::stable_sort(settled.begin(), settled.end(),
                   [](const Pauses& a, const Pauses& b) { return a.paused > b.paused; });
  return settled;
}

}  // namespace rdmascope
