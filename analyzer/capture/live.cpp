#include "capture/live.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/steady_time.h"
#include "base/text.h"
#include "capture/input_limits.h"
#include "capture/selection.h"
#include "capture/sniffer.h"
#include "capture/stop.h"

namespace rdmascope {
namespace {

/// The time of day less the steady clock. It changes only when the former is set.
Nanos clock_offset() {
  while (true) {
    const Nanos before = steady_time();
    const Nanos day = time_of_day();
    // The thread may have been put aside between the readings.
    if (steady_time() - before < millisecond) return day - before;
  }
}

class LiveSource final : public FrameSource {
 public:
  LiveSource(const LiveOptions& live, const std::string& filter)
      : live_{live},
        opening_{live.device, live.snap_length, filter},
        sniffer_{open_sniffer(opening_)},
        wanted_{live.count.value_or(UINT64_MAX)} {
    info_.format = "live";
    info_.interfaces.push_back(sniffer_->interface());
  }

  bool next(FrameBatch& batch) override {
    batch_ = &batch;
    batch.frames.clear();
    used_ = 0;
    while (!ended_ && batch.frames.empty()) {
      if (!stopped_at_ && must_stop()) {
        std::this_thread::sleep_for(std::chrono::nanoseconds{longest_hold});
        stopped_at_ = steady_time();
      }
      const Nanos asked_at = time_of_day();
      take_frames();
      if (live_.observer != nullptr) tell_observer(asked_at);
      const bool drained =
          stopped_at_ && (batch.frames.empty() || steady_time() - *stopped_at_ > second);
      if (status_.frames >= wanted_ || drained || !info_.problems.empty()) {
        finish();
      } else if (batch.frames.empty()) {
        wait_for_input(sniffer_ ? sniffer_->descriptor() : -1, hand_over_time);
      }
    }
    // Storage may have moved while it grew.
    const std::uint8_t* data = batch.storage.data();
    for (Frame& frame : batch.frames) {
      frame.data = data;
      data += frame.captured_length;
    }
    return !batch.frames.empty();
  }

  const CaptureInfo& info() const override { return info_; }

  std::optional<double> progress() const override {
    if (!live_.count && !live_.duration) return std::nullopt;
    const double by_count = static_cast<double>(status_.frames) /
                            static_cast<double>(std::max<std::uint64_t>(wanted_, 1));
    const Nanos duration = std::max<Nanos>(live_.duration.value_or(latest_time), 1);
    return std::min(1.0,
                    std::max(by_count, to_seconds(steady_time() - start_) / to_seconds(duration)));
  }

 private:
  /// By this time the kernel has surely handed a frame over.
  static constexpr Nanos longest_hold = 3 * hand_over_time;
  static constexpr Nanos poll_interval = 100 * millisecond;
  static constexpr Nanos reopen_interval = 500 * millisecond;
  static constexpr Nanos least_clock_step = 50 * millisecond;

  bool must_stop() const {
    return stop_requested() || (live_.duration && steady_time() - start_ >= *live_.duration);
  }

  void say(const std::string& message) const {
    live_.observer->on_message(fmt::format("{}: {}", printable(live_.device), message));
  }

  void take_frames() {
    if (!sniffer_) return reopen();
    const auto most = static_cast<int>(std::min<std::uint64_t>(wanted_ - status_.frames, 512));
    if (most == 0) return;
    const std::string failure = sniffer_->take(most, [this](const Frame& frame) { add(frame); });
    if (failure.empty()) return;
    if (live_.observer == nullptr) {
      info_.problems.push_back(
          {ReadProblem::Kind::damaged,
           fmt::format("capturing failed after {} ({})", counted(status_.frames, "frame"), failure),
           status_.frames});
      return;
    }
    say(fmt::format("capturing failed ({}); it resumes when the device is back", failure));
    count_drops();
    sniffer_.reset();
    sniffer_drops_ = 0;
    status_.link_up = false;
    tried_at_ = steady_time();
  }

  void reopen() {
    if (steady_time() - tried_at_ < reopen_interval) return;
    tried_at_ = steady_time();
    try {
      auto sniffer = open_sniffer(opening_);
      if (sniffer->interface().link_type == info_.interfaces[0].link_type)
        sniffer_ = std::move(sniffer);
    } catch (const InputError&) {
      // The observer has been told that the device is away.
    }
  }

  void add(Frame frame) {
    std::vector<std::uint8_t>& storage = batch_->storage;
    if (storage.size() < used_ + frame.captured_length)
      storage.resize(used_ + frame.captured_length + batch_bytes);
    std::copy_n(frame.data, frame.captured_length, storage.data() + used_);
    used_ += frame.captured_length;
    frame.number = ++status_.frames;
    frame.link_type = info_.interfaces[0].link_type;
    batch_->frames.push_back(frame);
  }

  void count_drops() {
    const std::optional<std::uint64_t> count = sniffer_ ? sniffer_->dropped() : std::nullopt;
    if (!count) return;
    const std::uint64_t more = *count - std::exchange(sniffer_drops_, *count);
    status_.dropped = status_.dropped.value_or(0) + more;
    if (more != 0) status_.blind_until = time_of_day();
  }

  /// Around a step it is unknown by which clock a frame was stamped, so those frames are dropped.
  void follow_clock() {
    const Nanos step = clock_offset() - offset_;
    offset_ += step;
    const bool stepped = std::abs(step) >= least_clock_step;
    if (stepped) {
      say(fmt::format("the system clock stepped {} by {}; streams are followed afresh from here",
                      step > 0 ? "forward" : "back", human_duration(std::abs(step))));
      ++status_.clock_steps;
      status_.stepped_after = status_.frames - batch_->frames.size();
      status_.quiet_until = 0;
      doubtful_until_ = steady_time() + longest_hold;
    }
    if (!stepped && steady_time() >= doubtful_until_) return;
    status_.frames -= batch_->frames.size();
    if (status_.dropped) *status_.dropped += batch_->frames.size();
    status_.blind_until = time_of_day();
    batch_->frames.clear();
    used_ = 0;
  }

  void tell_observer(Nanos asked_at) {
    if (batch_->frames.empty()) status_.quiet_until = asked_at - longest_hold;
    follow_clock();
    if (!status_.link_up) status_.blind_until = time_of_day();
    if (sniffer_ && steady_time() - polled_at_ >= poll_interval) {
      polled_at_ = steady_time();
      count_drops();
      const bool up = sniffer_->link_is_up();
      if (up != std::exchange(status_.link_up, up))
        say(up ? "the link is back" : "the link is down; capturing resumes when it is back");
    }
    live_.observer->on_status(status_);
  }

  void finish() {
    ended_ = true;
    info_.interrupted = stop_requested();
    count_drops();
    info_.interfaces[0].dropped = status_.dropped;
    if (live_.observer != nullptr) live_.observer->on_status(status_);
  }

  LiveOptions live_;
  SnifferOptions opening_;
  /// Null while the device is away.
  std::unique_ptr<Sniffer> sniffer_;
  std::uint64_t sniffer_drops_ = 0;
  std::uint64_t wanted_;
  CaptureInfo info_;
  LiveStatus status_;
  FrameBatch* batch_ = nullptr;
  std::size_t used_ = 0;
  Nanos offset_ = clock_offset();
  // These are on the steady clock.
  Nanos start_ = steady_time();
  Nanos polled_at_ = 0;
  Nanos tried_at_ = 0;
  Nanos doubtful_until_ = 0;
  std::optional<Nanos> stopped_at_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<FrameSource> open_live(const LiveOptions& live, const ReadOptions& options) {
  return select_frames(std::make_unique<LiveSource>(live, options.filter),
                       {.from = options.from, .until = options.until});
}

}  // namespace rdmascope
