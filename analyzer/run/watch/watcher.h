// Runs the engine and the rules over one window after another, for as long as frames come.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "capture/live.h"
#include "run/batch_feed.h"
#include "run/pipeline.h"
#include "run/watch/incidents.h"
#include "run/watch/metrics.h"
#include "run/watch/pace.h"
#include "run/watch/recorder.h"

namespace rdmascope::watch {

struct WatchOptions {
  RunOptions run;
  Nanos window = 60 * second;
  std::optional<KeepOptions> keep;
};

/// It is also the observer that a live source must be opened with. Without one, only the times of
/// packets move its clock.
class Watcher final : public LiveObserver {
 public:
  /// `metrics` may be null. Throws InputError.
  Watcher(WatchOptions options, Listener& listener, Tallies& tallies, Metrics* metrics);

  /// Reads `source` to its end, and returns the last report, under `name`. Call it once.
  CaptureReport run(FrameSource& source, const std::string& name);

  void on_status(const LiveStatus& status) override;
  void on_message(const std::string& message) override { listener_.on_message(message); }

 private:
  void start_engine();
  void take(const DecodedBatch& batch);
  void feed(const DecodedBatch& batch, std::size_t& fed, std::size_t end);
  void follow_device();
  void wait_on_device();
  void wait_on_pipe(Nanos idle);
  void note_setback(Nanos time);
  void start_afresh();

  /// Brings the clock up to date, and checks if the budget allows.
  void tick();
  void check();
  Facts facts_as_of_now(Facts facts) const;
  CaptureReport verdicts_on(Facts facts) const;
  void consider_ending_window(bool something_waits);
  void end_window();
  void publish();
  void save(Recorder::Urgency urgency);
  Status status() const;
  CaptureReport finish(const CaptureInfo& info, const std::string& name);

  WatchOptions options_;
  /// The site's, less what only a whole run can be asked to show.
  Policy window_policy_;
  Listener& listener_;
  Metrics* metrics_;
  std::unique_ptr<Recorder> recorder_;
  Engine engine_;
  Incidents incidents_;
  CheckBudget budget_;
  SetbackFinder setbacks_;
  CaptureInfo info_;
  std::vector<Observation> seen_;

  std::mutex device_mutex_;
  /// As the reading thread last told it, and as this one last looked. Absent on a pipe.
  std::optional<LiveStatus> device_told_;
  std::optional<LiveStatus> device_;

  Checkpoint at_;
  /// The first frame, once there is one.
  Moment first_;
  Nanos last_packet_time_ = 0;
  std::uint64_t frames_ = 0;
  std::uint64_t streams_judged_ = 0;
  std::uint64_t clock_steps_ = 0;
  /// The latest frames are far behind the clock, so a wait cannot be measured.
  bool clock_in_doubt_ = false;
  /// The packet time of the latest tick and of the next.
  std::optional<Nanos> ticked_at_;
  Nanos next_tick_ = 0;
  FrameNumber checked_up_to_ = 0;

  Totals earlier_totals_;
  Totals window_totals_;
  FrameNumber window_first_frame_ = 0;
  /// As Checkpoint::elapsed.
  std::optional<Nanos> window_due_at_;
  StreamId highest_stream_ = 0;
  bool saw_rdma_ = false;
  bool warned_of_no_rdma_ = false;
  std::uint64_t drops_told_ = 0;
  std::optional<Nanos> drops_told_at_;
};

}  // namespace rdmascope::watch
