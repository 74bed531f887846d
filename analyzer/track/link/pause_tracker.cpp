#include "track/link/pause_tracker.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace rdmascope {
namespace {

/// Packets in flight arrive within this time of a request.
constexpr Nanos in_flight_time = 30 * microsecond;
/// The burst that follows a pause shows the link's speed best.
constexpr Nanos burst_after_pause = millisecond;
/// Traffic is watched for as long as a pause would last at this speed, unless another is stated.
constexpr std::uint64_t slowest_link = 1'000'000'000;
/// Long enough for timestamps in microseconds to give a rate within 5%.
constexpr Nanos rate_window = 25 * microsecond;
constexpr std::size_t most_rate_windows = 1'024;

/// Any pauser that no traffic addresses may be any packet's. Where there are many, one packet in
/// this many of a class stands for the others, so that the cost does not grow with their number.
std::uint32_t sampling_stride(std::size_t pausers, std::uint64_t packets_so_far) {
  constexpr std::size_t few_pausers = 8;
  constexpr std::uint64_t least_samples = 8;
  if (pausers <= few_pausers) return 1;
  return std::bit_floor(std::clamp<std::uint64_t>(packets_so_far / least_samples, 1, 2 * pausers));
}

}  // namespace

void PauseTracker::set_interfaces(const std::vector<CaptureInterface>& interfaces) {
  for (std::size_t i = interface_speeds_.size(); i < interfaces.size(); ++i) {
    interface_speeds_.push_back(interfaces[i].speed);
  }
}

LinkSpeed PauseTracker::stated_speed(std::uint16_t interface) const {
  if (given_speed_ != 0) return {given_speed_, SpeedSource::given};
  if (interface >= interface_speeds_.size() || interface_speeds_[interface] < 1'000'000) return {};
  return {interface_speeds_[interface], SpeedSource::interface};
}

PauseRecord* PauseTracker::record_of(const Packet& packet, std::uint8_t priority) {
  const std::tuple key{packet.interface, packet.src_mac(), priority};
  if (const auto found = index_.find(key); found != index_.end()) return &records_[found->second];
  if (records_.size() >= pauser_limit.value) {
    output_.reached(pauser_limit, packet.moment());
    return nullptr;
  }
  index_[key] = records_.size();
  pausers_[packet.src_mac()].records.push_back(records_.size());
  PauseRecord& record = records_.emplace_back();
  record.number = records_.size() - 1;
  record.facts = {.interface = packet.interface, .sender = packet.src_mac(), .priority = priority};
  const LinkSpeed speed = record.facts.speed = stated_speed(packet.interface);
  if (speed.stated()) {
    record.timers = {{speed.bits_per_second}};
  } else {
    for (const std::uint64_t candidate : ethernet_speeds) record.timers.push_back({candidate});
    speed_unknown_ = true;
  }
  return &record;
}

void PauseTracker::on_pause(const Packet& packet) {
  const PauseRequest request = read_pause(packet);
  for (std::uint8_t priority = 0; priority <= all_priorities; ++priority) {
    const std::optional<std::uint16_t>& asked = request[priority];
    PauseRecord* record = asked ? record_of(packet, priority) : nullptr;
    if (record == nullptr) continue;
    const std::uint16_t quanta = asked.value_or(0);
    // Some devices address all eight priorities in every frame.
    if (quanta == 0 && record->resumed) continue;
    for (const PauseTimer& timer : record->timers) timer.prefetch_for_request();
    Pauser& pauser = pausers_[record->facts.sender];
    const Nanos since_last = packet.time - record->last_time;
    const Moment moment{packet.frame, record->last_time = std::max(record->last_time, packet.time)};
    for (PauseTimer& timer : record->timers) timer.request(moment, quanta);
    announce_ended(*record);
    if (quanta == 0) {
      ++record->facts.resumes;
    } else {
      record->facts.requests.add(moment);
      record->repeats += record->resumed ? 0 : 1;
      record->half_time_repeats += !record->resumed && moment.time <= record->half_time ? 1 : 0;
      const bool hasty = since_last < pause_duration(quanta, 400'000'000'000) / 8;
      record->hasty_repeats += !record->resumed && hasty ? 1 : 0;
      record->half_time = moment.time + pause_duration(quanta, 10'000'000'000) * 55 / 100;
      if (!pauser.addressed && !record->given_up && !std::exchange(record->listed, true))
        running_[priority].push_back(record->number);
    }
    record->resumed = quanta == 0;
    const LinkSpeed stated = record->facts.speed;
    const Nanos longest =
        pause_duration(quanta, stated.stated() ? stated.bits_per_second : slowest_link);
    attentive_until_ =
        std::max(attentive_until_, moment.time + std::max(longest, burst_after_pause));
    const Nanos held = moment.time + (quanta == 0 ? 0 : in_flight_time);
    const auto hold = [&](HoldTimes& times) {
      if (priority == all_priorities) return times.fill(held);
      times[priority] = held;
    };
    hold(pauser.held_until);
    if (!pauser.addressed) hold(held_until_);
  }
}

Nanos PauseTracker::held_until(const Packet& packet, std::uint8_t priority) const {
  if (pausers_.empty()) return -1;
  const auto found = pausers_.find(packet.dst_mac());
  return found != pausers_.end() ? found->second.held_until[priority] : held_until_[priority];
}

void PauseTracker::announce_ended(PauseRecord& record) {
  // Until the capture has hinted at the speed, the commonest stands in for it.
  const LinkSpeed stated = record.facts.speed;
  PauseTimer& timer = record.timers[stated.stated() ? 0 : speed_index(100)];
  for (const Span& span : timer.ended) {
    output_.on_event(PauseEpisode{record.facts.interface,
                                  record.facts.sender,
                                  record.facts.priority,
                                  span,
                                  {timer.speed, stated.source}});
  }
  for (PauseTimer& each : record.timers) each.ended.clear();
}

void PauseTracker::advance_to(Nanos now) {
  for (PauseRecord& record : records_) {
    // The slowest timer is the last to run out.
    if (record.timers[0].stretch.empty()) continue;
    for (PauseTimer& timer : record.timers) timer.advance_to(now);
    announce_ended(record);
  }
}

void PauseTracker::start_window() {
  for (PauseRecord& record : records_) {
    record.facts.requests = {};
    record.facts.resumes = record.repeats = record.half_time_repeats = record.hasty_repeats = 0;
    record.given_up = false;
    for (PauseTimer& timer : record.timers)
      timer = {timer.speed, timer.stretch, timer.until, timer.leeway};
  }
  late_.clear();
  late_senders_ = 0;
  crowded_ = false;
}

void PauseTracker::on_traffic(const Packet& packet, const ClassTraffic& traffic,
                              std::uint8_t priority) {
  if (speed_unknown_) measure(packet, traffic);
  const auto found = traffic.dst_mac != 0 ? pausers_.find(traffic.dst_mac) : pausers_.end();
  if (found != pausers_.end() && traffic.cargo != Cargo::management &&
      traffic.src_mac != traffic.dst_mac) {
    Pauser& pauser = found->second;
    if (!std::exchange(pauser.addressed, true)) {
      for (std::vector<std::uint32_t>& running : running_) {
        std::erase_if(running,
                      [&](auto index) { return records_[index].facts.sender == found->first; });
      }
    }
    for (const std::uint32_t index : pauser.records) {
      PauseRecord& record = records_[index];
      if (record.facts.priority == priority || record.facts.priority == all_priorities)
        count_late(record, packet, traffic, late_[traffic.id]);
    }
  }
  for (std::vector<std::uint32_t>* running : {&running_[priority], &running_[all_priorities]}) {
    const std::uint32_t stride = sampling_stride(running->size(), traffic.packets);
    if (running->empty() || traffic.packets % stride != 0) continue;
    std::erase_if(*running, [&](auto index) {
      PauseRecord& record = records_[index];
      record.listed = !record.given_up && record.timers[0].holds(packet.time);
      return !record.listed;
    });
    LateOfClass& tallies = late_[traffic.id];
    for (const std::uint32_t index : *running) {
      PauseRecord& record = records_[index];
      if (record.facts.sender != traffic.src_mac || traffic.src_mac == 0)
        count_late(record, packet, traffic, tallies, stride);
    }
  }
}

void PauseTracker::count_late(PauseRecord& record, const Packet& packet,
                              const ClassTraffic& traffic, LateOfClass& tallies,
                              std::uint32_t weight) {
  if (record.given_up) return;
  std::vector<LateTraffic>* late = nullptr;
  // The timers are in order of speed, so each ends sooner and began later than the one before.
  for (std::size_t i = 0; i < record.timers.size() && record.timers[i].holds(packet.time); ++i) {
    const Nanos lateness = packet.time - record.timers[i].stretch.first.time;
    Nanos& slowest_stop = record.timers[i].slowest_stop;
    if (traffic.cargo == Cargo::data) slowest_stop = std::max(slowest_stop, lateness);
    const std::size_t steps =
        std::lower_bound(headroom_steps.begin(), headroom_steps.end(), lateness) -
        headroom_steps.begin();
    if (steps == 0) continue;
    if (late == nullptr) {
      if (late_senders_ >= late_sender_limit.value && !tallies.contains(record.number)) {
        output_.reached(late_sender_limit, packet.moment());
        if (!std::exchange(crowded_, true)) give_up_on_most();
        return;
      }
      const auto added = tallies.try_emplace(record.number, record.timers.size());
      late_senders_ += added.second ? 1 : 0;
      late = &added.first->second;
    }
    LateTraffic& tally = (*late)[i];
    tally.packets[steps - 1] += weight;
    if (steps <= usual_headroom_step) continue;
    tally.span.include(packet.moment());
    const auto request = static_cast<std::uint32_t>(record.facts.requests.count);
    tally.requests += std::exchange(tally.last_request, request) != request ? 1 : 0;
  }
}

/// A pauser that no traffic addresses needs a tally for every class. Once there is no room for all,
/// whole tallies for the first few are worth more, and cost less, than part of each.
void PauseTracker::give_up_on_most() {
  constexpr std::size_t most_kept = 64;
  std::size_t unaddressed = 0;
  for (PauseRecord& record : records_) {
    if (!pausers_[record.facts.sender].addressed && ++unaddressed > most_kept)
      record.given_up = true;
  }
  for (auto& [id, tallies] : late_) {
    late_senders_ -= tallies.size();
    absl::erase_if(tallies, [&](const auto& entry) { return records_[entry.first].given_up; });
    tallies.rehash(0);
    late_senders_ += tallies.size();
  }
}

void PauseTracker::measure(const Packet& packet, const ClassTraffic& traffic) {
  const std::pair key{traffic.interface, traffic.dst_mac};
  if (windows_.size() >= most_rate_windows && !windows_.contains(key)) return;
  Window& window = windows_[key];
  window.bytes += packet.wire_length;
  const Nanos elapsed = packet.time - window.start;
  if (elapsed < rate_window && elapsed >= 0) return;
  if (elapsed > 0 && window.start != 0) note_rate(8.0 * window.bytes / to_seconds(elapsed));
  window = {packet.time};
}

}  // namespace rdmascope
