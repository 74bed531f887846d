#include "run/watch/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "report/json/json_report.h"

namespace rdmascope::watch {
namespace {

/// A capture goes on for this long after its incident was raised.
constexpr Nanos lead_out = second;

std::atomic<bool> save_demanded{false};

}  // namespace

void request_save() { save_demanded = true; }

Recorder::Recorder(const KeepOptions& keep, RunOptions options, Listener& listener,
                   Tallies& tallies)
    : ring_bytes_{keep.ring_bytes},
      options_{std::move(options)},
      listener_{listener},
      tallies_{tallies},
      folder_{keep.folder, keep.quota_bytes},
      ring_{keep.ring_bytes} {
  options_.threads = 1;
  // What a whole run must show, a part of it need not.
  options_.policy.required.clear();
  saver_ = std::thread{[this] { work(); }};
}

Recorder::~Recorder() {
  {
    const std::scoped_lock lock{mutex_};
    ending_ = true;
  }
  changed_.notify_all();
  saver_.join();
}

void Recorder::follow(const Incidents& incidents, const std::vector<const Incident*>& raised,
                      const Checkpoint& at) {
  // Only a disk that has hung for long lets this many gather.
  constexpr std::size_t most_wanted = 4096;
  for (Wanted& each : wanted_) {
    const auto found = incidents.all().find(each.key);
    if (found == incidents.all().end() || !found->second.present ||
        found->second.finding.severity < each.severity)
      continue;
    each.last_seen = at.now;
    each.report_key = found->second.finding.key;
  }
  if (wanted_.empty()) due_at_ = at.elapsed + lead_out;
  for (const Incident* incident : raised) {
    const Finding& finding = incident->finding;
    if (wanted_.size() >= most_wanted) break;
    wanted_.push_back({incident->key, finding.key, finding.rule, finding.severity,
                       finding.span.first.time, at.now});
  }
}

void Recorder::save(Urgency urgency, const Checkpoint& at, const CaptureInfo& info) {
  const bool must = urgency == Urgency::now;
  if (!wanted_.empty() && (urgency != Urgency::when_due || at.elapsed >= due_at_))
    start(wanted_, must, at.now, info);
  demanded_ = (save_demanded && save_demanded.exchange(false)) || demanded_;
  if (std::vector<Wanted> none; demanded_ && start(none, must, at.now, info)) demanded_ = false;
}

bool Recorder::start(std::vector<Wanted>& wanted, bool must, Moment now, const CaptureInfo& info) {
  const std::scoped_lock lock{mutex_};
  if (!must && held_bytes_ + ring_.bytes() > ring_bytes_) return false;
  held_bytes_ += ring_.bytes();
  jobs_.push_back({ring_.snapshot(), std::exchange(wanted, {}), now, info});
  changed_.notify_all();
  return true;
}

void Recorder::work() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [&] { return ending_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    // Adding to a deque leaves its elements in place.
    const Job& job = jobs_.front();
    lock.unlock();
    try {
      std::vector<Clip> clips = cut_clips(job.ring, job.wanted, job.now, job.info, options_);
      if (clips.empty()) listener_.on_message("the ring is empty, so nothing was saved");
      for (Clip& clip : clips) write(std::move(clip), job);
    } catch (const std::exception& error) {
      ++tallies_.failed_saves;
      listener_.on_message(fmt::format("a capture was not saved: {}", error.what()));
    }
    lock.lock();
    held_bytes_ -= job.ring.bytes();
    jobs_.pop_front();
  }
}

void Recorder::write(Clip clip, const Job& job) {
  const auto worst = std::max_element(
      clip.incidents.begin(), clip.incidents.end(),
      [](const auto& a, const auto& b) { return a.first.severity < b.first.severity; });
  const bool on_demand = worst == clip.incidents.end();
  const std::string name =
      folder_.next_name(on_demand || worst->first.began == 0 ? job.now.time : worst->first.began,
                        on_demand ? "on-demand" : worst->first.rule);
  Report report;
  report.captures.push_back(std::exchange(clip.report, {}));
  report.captures[0].path = name;
  std::ostringstream json;
  write_json(report, json);
  const auto [file, report_file] = folder_.save(
      name, size_of(clip, job.info),
      [&](std::ostream& out) { write_clip(clip, job.info, name, out); }, json.str());
  ++tallies_.saves;

  const std::string time = utc_time(job.now.time);
  Json event{{"event", "saved"}, {"time", time}, {"key", nullptr}};
  event["file"] = file;
  event["report"] = report_file;
  const std::string headline = fmt::format("{} saved {}", time, printable(file));
  if (on_demand) listener_.on_notice({Notice::Kind::saved, {}, json_text(event), headline});
  for (const auto& [wanted, shown] : clip.incidents) {
    event["key"] = wanted.key;
    event["shows_finding"] = shown;
    listener_.on_notice(
        {Notice::Kind::saved, wanted.severity, json_text(event),
         fmt::format("{} for {}{}", headline, printable(wanted.key),
                     shown ? "" : ", though too little of it was left in the ring to show it")});
  }
}

}  // namespace rdmascope::watch
