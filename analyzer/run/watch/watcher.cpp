#include "run/watch/watcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "report/sections/sections.h"
#include "rules/ci/gates.h"
#include "rules/judge.h"
#include "rules/unfollowed.h"
#include "run/watch/last_report.h"
#include "run/watch/waits.h"

namespace rdmascope::watch {
namespace {

constexpr Nanos tick_interval = 250 * millisecond;
/// How long the watch waits for frames before it looks round.
constexpr Nanos input_patience = 50 * millisecond;
/// Few, since every check copies them. Streams with a fault have a cap of their own.
constexpr std::uint32_t sound_streams_in_window = 4096;
/// Within both of these no check is skipped, so a short recording gives the same events anywhere.
/// A stream counts once for each check that judges it.
constexpr std::uint64_t frames_of_a_short_run = 20'000;
constexpr std::uint64_t streams_of_a_short_run = 50'000;

constexpr char no_rdma_advice[] =
    "An RDMA NIC bypasses its network interface, so watch the RDMA device (-i mlx5_0) or a mirror "
    "port.";

Totals sum_of(Totals sum, const Totals& more) {
  for (const TotalsKey& key : totals_keys) sum.*key.member += more.*key.member;
  return sum;
}

}  // namespace

Watcher::Watcher(WatchOptions options, Listener& listener, Tallies& tallies, Metrics* metrics)
    : options_{std::move(options)},
      window_policy_{options_.run.policy},
      listener_{listener},
      metrics_{metrics},
      incidents_{options_.window, listener} {
  window_policy_.required.clear();
  if (options_.keep)
    recorder_ = std::make_unique<Recorder>(*options_.keep, options_.run, listener, tallies);
  start_engine();
}

void Watcher::start_engine() {
  EngineOptions engine_options = options_.run.engine_options();
  engine_options.most_sound_streams = sound_streams_in_window;
  engine_ = Engine{engine_options};
  if (recorder_) engine_.subscribe(recorder_->ring());
  engine_.set_interfaces(info_.interfaces);
  highest_stream_ = 0;
}

void Watcher::on_status(const LiveStatus& status) {
  const std::scoped_lock lock{device_mutex_};
  device_told_ = status;
}

CaptureReport Watcher::run(FrameSource& source, const std::string& name) {
  info_.format = source.info().format;
  info_.interfaces = source.info().interfaces;
  info_.names = source.info().names;
  {
    BatchFeed batches{source, options_.run.decode, /*threads=*/2};
    for (Nanos idle = 0;;) {
      const bool ready = batches.is_ready(input_patience);
      const DecodedBatch* batch = ready ? batches.next() : nullptr;
      follow_device();
      if (ready && batch == nullptr) break;
      idle = ready ? 0 : idle + input_patience;
      if (ready) {
        take(*batch);
      } else if (device_) {
        wait_on_device();
      } else {
        wait_on_pipe(idle);
      }
      save(Recorder::Urgency::when_due);
    }
  }
  return finish(source.info(), name);
}

void Watcher::take(const DecodedBatch& batch) {
  const std::vector<Frame>& frames = batch.raw.frames;
  if (batch.interfaces) {
    info_.interfaces = *batch.interfaces;
    engine_.set_interfaces(info_.interfaces);
  }
  if (first_.frame == 0) first_ = {frames[0].number, frames[0].time};
  Nanos& now = at_.now.time;
  std::size_t fed = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Nanos time = frames[i].time;
    clock_in_doubt_ = time < now - SetbackFinder::tolerance;
    if (clock_in_doubt_) {
      if (!setbacks_.confirms(time, frames_ - fed + i)) continue;
      feed(batch, fed, i);
      note_setback(time);
    } else if (time < next_tick_) {
      now = std::max(now, time);
    } else {
      if (ticked_at_ && time - now >= settling_time) {
        if (i + 1 < frames.size() && frames[i + 1].time < time - SetbackFinder::tolerance) continue;
        // What came before a gap is judged at its own time.
        feed(batch, fed, i);
        if (checked_up_to_ != at_.now.frame) tick();
      }
      now = time;
      feed(batch, fed, i + 1);
      tick();
    }
  }
  feed(batch, fed, frames.size());
}

/// Gives the engine the packets from `fed` to `end`.
void Watcher::feed(const DecodedBatch& batch, std::size_t& fed, std::size_t end) {
  const std::size_t begin = std::exchange(fed, end);
  if (begin == end) return;
  const auto packets = batch.packets.all().subspan(begin, end - begin);
  if (recorder_) seen_.resize(packets.size());
  engine_.feed(packets, batch.packets.hints() + begin, recorder_ ? seen_.data() : nullptr);
  for (std::size_t i = 0; i < seen_.size(); ++i)
    recorder_->ring().add(batch.raw.frames[begin + i], packets[i], seen_[i]);
  frames_ += packets.size();
  at_.now.frame = packets.back().frame;
  last_packet_time_ = packets.back().time;
}

void Watcher::note_setback(Nanos time) {
  // A file of shuffled times would otherwise fill the log.
  if (++clock_steps_ <= 8 || clock_steps_ % 1024 == 0) {
    listener_.on_message(
        fmt::format("the times of the frames step back by {}, to {}; streams are "
                    "followed afresh from here",
                    human_duration(at_.now.time - time), utc_time(time)));
  }
  start_afresh();
  clock_in_doubt_ = false;
  at_.now.time = time;
  ticked_at_ = time;
  next_tick_ = time + tick_interval;
}

/// Every wait and round trip across a step of the clock would be wrong by its size.
void Watcher::start_afresh() {
  check();
  end_window();
  save(Recorder::Urgency::when_possible);
  start_engine();
}

void Watcher::follow_device() {
  const std::uint64_t steps_before = device_ ? device_->clock_steps : 0;
  {
    const std::scoped_lock lock{device_mutex_};
    if (!device_told_) return;
    // The reader runs ahead, and the frames from before a step are still on the old clock.
    if (device_told_->clock_steps != steps_before && at_.now.frame < device_told_->stepped_after)
      return;
    device_ = device_told_;
  }
  if (device_->clock_steps == steps_before) return;
  clock_steps_ += device_->clock_steps - steps_before;
  start_afresh();
  at_.now.time = next_tick_ = 0;
  ticked_at_.reset();
}

void Watcher::wait_on_device() {
  if (!device_ || device_->frames != at_.now.frame || device_->quiet_until == 0 ||
      device_->quiet_until < next_tick_)
    return;
  at_.now.time = device_->quiet_until;
  engine_.advance_to(at_.now.time);
  tick();
}

/// The writer may be holding packets back, so this is no silence and the clock stands still. But
/// what has been read must not wait for them.
void Watcher::wait_on_pipe(Nanos idle) {
  if (idle == input_patience && metrics_ != nullptr) metrics_->update(engine_.facts_so_far());
  if (idle == settling_time) {
    check();
    incidents_.raise_settling();
  }
  if (idle % tick_interval == input_patience || idle == settling_time) publish();
  if (idle >= 2 * settling_time) save(Recorder::Urgency::when_possible);
}

void Watcher::tick() {
  // However absurd the times are, the sum must not overflow.
  constexpr Nanos longest_leap = 7 * 24 * 3600 * second;
  const Nanos now = at_.now.time;
  add_time(at_.elapsed, std::min(now - ticked_at_.value_or(now), longest_leap));
  ticked_at_ = now;
  next_tick_ = now + tick_interval;
  const bool is_short =
      frames_ <= frames_of_a_short_run && streams_judged_ <= streams_of_a_short_run;
  if (!is_short && !budget_.allows(incidents_.any_settling())) return;
  budget_.begin_check();
  check();
  budget_.end_check();
  save(Recorder::Urgency::when_due);
}

void Watcher::check() {
  Facts facts = facts_as_of_now(engine_.facts_so_far(info_));
  checked_up_to_ = at_.now.frame;
  streams_judged_ += facts.streams.size();
  window_totals_ = facts.totals;
  if (!facts.streams.empty()) highest_stream_ = std::prev(facts.streams.end())->id;
  if (metrics_ != nullptr) metrics_->update(facts);
  const bool something_waits = has_young_wait(facts, at_.now.time);
  const bool has_rdma = holds_rdma(facts);
  saw_rdma_ |= has_rdma;
  // A link may be idle for hours, and that is no fault.
  incidents_.observe(has_rdma ? verdicts_on(std::move(facts)) : CaptureReport{}, at_);
  publish();
  consider_ending_window(something_waits);

  constexpr Nanos rdma_patience = 10 * second;
  if (!saw_rdma_ && at_.elapsed >= rdma_patience && !std::exchange(warned_of_no_rdma_, true)) {
    listener_.on_message(fmt::format("no RDMA or PFC frame among {} so far. {}",
                                     counted(frames_, "frame"), no_rdma_advice));
  }
}

/// Rules measure waits up to the end of the capture, so that end is moved to the present. A silence
/// in which frames may have been missed proves nothing, and is left out.
Facts Watcher::facts_as_of_now(Facts facts) const {
  const Nanos blind_until = clock_in_doubt_ ? latest_time : device_ ? device_->blind_until : -1;
  Span& span = facts.census.span;
  if (!span.empty() && blind_until < last_packet_time_ && span.last.time != at_.now.time) {
    span.last.time = at_.now.time;
    // The consumers have measured their waits up to the last frame.
    facts.conclusions.clear();
    for (const auto& consumer : engine_.consumers()) consumer->conclude(facts);
  }
  excuse_waits(facts, blind_until);
  return facts;
}

CaptureReport Watcher::verdicts_on(Facts facts) const {
  Diagnosis diagnosis = judge(facts, window_policy_);
  const auto is_fault = [](const Finding& finding) {
    return finding.severity >= Severity::warning;
  };
  if (window_policy_.budgets.empty() &&
      std::none_of(diagnosis.findings.begin(), diagnosis.findings.end(), is_fault))
    return {};
  CaptureReport report = make_report({}, std::move(facts), std::move(diagnosis), window_policy_);
  apply_gates(window_policy_, nullptr, report);
  return report;
}

/// A fault that two windows share may show in neither, so a window waits for a calm moment, for up
/// to half its length again.
void Watcher::consider_ending_window(bool something_waits) {
  if (at_.elapsed - at_.window_began < options_.window) return;
  if (!window_due_at_) window_due_at_ = at_.elapsed;
  const Nanos overdue = at_.elapsed - *window_due_at_;
  const bool calm = !something_waits && !incidents_.any_settling() && !incidents_.any_growing();
  if (overdue < (calm ? settling_time : std::max(settling_time, options_.window / 2))) return;
  end_window();
  // The ids of streams have 32 bits, which a daemon can use up.
  if (highest_stream_ > no_stream / 4 * 3) start_engine();
}

void Watcher::end_window() {
  incidents_.end_window();
  publish();
  engine_.start_window();
  if (metrics_ != nullptr) metrics_->end_window();
  if (recorder_) recorder_->ring().age(window_first_frame_);
  earlier_totals_ = sum_of(earlier_totals_, std::exchange(window_totals_, {}));
  window_first_frame_ = at_.now.frame + 1;
  at_.window_began = at_.elapsed;
  window_due_at_.reset();
  ++at_.window;
}

void Watcher::publish() {
  const std::vector<const Incident*> raised = incidents_.take_raised();
  if (recorder_) recorder_->follow(incidents_, raised, at_);
  const Status now = status();
  if (metrics_ != nullptr) {
    metrics_->update(incidents_);
    metrics_->update(now);
  }
  listener_.on_status(now);
  const std::uint64_t dropped = now.dropped.value_or(0);
  if (dropped > drops_told_ && (!drops_told_at_ || at_.elapsed - *drops_told_at_ >= 60 * second)) {
    listener_.on_message(fmt::format(
        "the capture has dropped {}, which the network did not lose; --snap-length 128 or a "
        "--filter lightens the load",
        counted(dropped, "frame")));
    drops_told_ = dropped;
    drops_told_at_ = at_.elapsed;
  }
}

void Watcher::save(Recorder::Urgency urgency) {
  if (recorder_) recorder_->save(urgency, at_, info_);
}

Status Watcher::status() const {
  Status status{.now = at_.now.time, .frames = frames_, .clock_steps = clock_steps_};
  if (device_) {
    status.dropped = device_->dropped;
    status.link_up = device_->link_up;
  }
  for (const auto& [key, incident] : incidents_.all()) {
    if (incident.open)
      ++(incident.worst == Severity::error ? status.open_errors : status.open_warnings);
  }
  if (recorder_) status.ring_bytes = recorder_->ring().bytes();
  return status;
}

CaptureReport Watcher::finish(const CaptureInfo& info, const std::string& name) {
  for (const ReadProblem& problem : info.problems) listener_.on_message(problem.message);
  add_time(at_.elapsed, at_.now.time - ticked_at_.value_or(at_.now.time));
  Facts facts = facts_as_of_now(engine_.finish(info));
  if (metrics_ != nullptr) metrics_->update(facts);
  Summary summary{
      {first_, at_.now}, at_.elapsed, sum_of(earlier_totals_, facts.totals), at_.window + 1};
  const Policy& policy = at_.window == 0 ? options_.run.policy : window_policy_;
  // A whole file without RDMA is a mistake, and an idle spell is none.
  const bool is_idle = !holds_rdma(facts) && (saw_rdma_ || device_ || info.interrupted);
  Diagnosis diagnosis;
  if (is_idle) {
    diagnosis.names = host_names(facts, policy);
    diagnosis.health_reasons.push_back(
        {Health::unproven, saw_rdma_
                               ? "No RDMA traffic passed in the last window."
                               : fmt::format("No RDMA traffic was seen. {}", no_rdma_advice)});
  } else {
    diagnosis = judge(facts, policy);
  }
  const std::size_t own_findings = diagnosis.findings.size();
  carry_findings(incidents_, at_.window, diagnosis);
  const std::size_t with_carried = diagnosis.findings.size();
  CaptureReport report = make_report(name, std::move(facts), std::move(diagnosis), policy);

  CaptureReport gated = report;
  gated.findings.resize(gated.findings.size() - (with_carried - own_findings));
  apply_gates(policy, nullptr, gated);
  incidents_.observe(gated, at_);
  incidents_.finish();
  publish();
  info_.interfaces = info.interfaces;
  save(Recorder::Urgency::now);
  summary.status = status();
  recorder_.reset();

  // A file may state its drops at its end.
  for (const CaptureInterface& interface : info.interfaces) {
    if (!device_ && interface.dropped)
      summary.status.dropped = summary.status.dropped.value_or(0) + *interface.dropped;
  }
  widen_report(summary, incidents_, report);
  return report;
}

}  // namespace rdmascope::watch
