#include "support/fabric/network.h"

#include <algorithm>

namespace rdmascope::test::fabric {
namespace {

constexpr Picos cable_delay = picos(600);
constexpr std::uint16_t longest_quanta = 0xffff;
constexpr Nanos capture_start = 1'700'000'000 * second;

}  // namespace

void World::at(Picos time, std::function<void()> action) {
  if (free_actions_.empty()) {
    free_actions_.push_back(actions_.size());
    actions_.emplace_back();
  }
  actions_[free_actions_.back()] = std::move(action);
  events_.push({time, scheduled_++, free_actions_.back()});
  free_actions_.pop_back();
}

void World::run_until(Picos end) {
  while (!events_.empty() && events_.top().time <= end) {
    const Event event = events_.top();
    events_.pop();
    now_ = event.time;
    const std::function<void()> action = std::move(actions_[event.action]);
    free_actions_.push_back(event.action);
    action();
  }
}

void Port::enqueue(const Parcel& parcel) {
  queues_[parcel.priority].push_back(parcel);
  queued_[parcel.priority] += parcel.wire_bytes();
  waiting_ |= 1U << parcel.priority;
  wake();
}

void Port::send_control(const Parcel& parcel) {
  control_.push_back(parcel);
  wake();
}

void Port::hold_peer(int priority, bool held) {
  if (held == (holds_[priority] % 2 == 1)) return;
  ++holds_[priority];
  if (held) return refresh(priority, holds_[priority]);
  send_control({.kind = Parcel::Kind::pause, .priority = static_cast<std::uint8_t>(priority)});
}

void Port::refresh(int priority, std::uint64_t generation) {
  if (holds_[priority] != generation) return;
  send_control({.kind = Parcel::Kind::pause,
                .priority = static_cast<std::uint8_t>(priority),
                .value = longest_quanta});
  world_.at(world_.now() + world_.time_for(64.0 * longest_quanta) / 2,
            [this, priority, generation] { refresh(priority, generation); });
}

bool Port::is_paused(int priority) const {
  return obeys_pauses &&
         std::max(timers_[priority].until, timers_[whole_link].until) > world_.now();
}

std::optional<Parcel> Port::next() {
  const auto take = [](std::deque<Parcel>& queue) {
    const Parcel parcel = queue.front();
    queue.pop_front();
    return parcel;
  };
  if (!control_.empty()) return take(control_);
  // Priority 6 is strict, and the others take turns.
  for (int turn = 0; turn <= 8 && waiting_ != 0; ++turn) {
    const int priority = turn == 0 ? 6 : (last_served_ + turn) % 8;
    if ((waiting_ >> priority & 1) == 0 || is_paused(priority)) continue;
    if (turn != 0) last_served_ = priority;
    const Parcel parcel = take(queues_[priority]);
    queued_[priority] -= parcel.wire_bytes();
    if (queues_[priority].empty()) waiting_ &= ~(1U << priority);
    return parcel;
  }
  return device_.produce();
}

void Port::wake() {
  if (busy_) return;
  const std::optional<Parcel> parcel = next();
  if (!parcel) return;
  busy_ = true;
  if (has_tap) capture(*parcel, *this);
  const Timer& timer = timers_[parcel->priority];
  if (log != nullptr && parcel->kind == Parcel::Kind::data && world_.now() < timer.until &&
      world_.now() > timer.since + picos(60 * microsecond)) {
    ++log->late_packets;
  }
  const Picos done = world_.now() + world_.time_for(parcel->wire_bytes());
  peer->incoming_.push_back(*parcel);
  world_.at(done + cable_delay, [this] { peer->arrive(); });
  world_.at(done, [this] {
    busy_ = false;
    wake();
  });
  device_.on_sent(*parcel);
}

void Port::arrive() {
  const Parcel parcel = incoming_.front();
  incoming_.pop_front();
  if (has_tap) capture(parcel, *peer);
  if (parcel.kind == Parcel::Kind::pause) {
    on_pause(parcel);
  } else if (parcel.kind != Parcel::Kind::lldp) {
    device_.receive(*this, parcel);
  }
}

void Port::on_pause(const Parcel& parcel) {
  Timer& timer = timers_[parcel.priority];
  if (timer.until < world_.now()) close_pause(timer);
  if (timer.since < 0 && parcel.value != 0) timer.since = world_.now();
  timer.until = world_.now() + world_.time_for(64.0 * parcel.value);
  if (parcel.value == 0) close_pause(timer);
  world_.at(timer.until, [this] { wake(); });
}

void Port::close_pause(Timer& timer) {
  if (timer.since >= 0 && log != nullptr) {
    const Nanos length = (timer.until - timer.since) / picos(1);
    ++log->pauses;
    log->paused += length;
    log->longest_pause = std::max(log->longest_pause, length);
  }
  timer.since = -1;
}

void Port::finish() {
  for (Timer& timer : timers_) close_pause(timer);
}

void Port::capture(const Parcel& parcel, const Port& from) {
  using Kind = Parcel::Kind;
  Record& record = log->trace.emplace_back(record_of(parcel, from, world_.scenario));
  record.time = capture_start + world_.now() / picos(1);
  log->marks += parcel.ecn == 3 ? 1 : 0;
  if (parcel.kind == Kind::cnp) {
    ++log->cnps;
    auto& [last, streak] = log->cnp_streaks[parcel.flow];
    streak = record.time - last <= 200 * microsecond ? streak + 1 : 1;
    last = record.time;
    log->longest_cnp_streak = std::max(log->longest_cnp_streak, streak);
  }
  log->naks += parcel.kind == Kind::nak && !parcel.tcp ? 1 : 0;
  log->pause_requests += parcel.kind == Kind::pause && parcel.value != 0 ? 1 : 0;
  (parcel.tcp ? log->tcp_bytes : log->data_bytes) += parcel.payload;
}

}  // namespace rdmascope::test::fabric
