#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "run/watch/clip.h"
#include "run/watch/incidents.h"
#include "run/watch/keep_folder.h"
#include "run/watch/metrics.h"

namespace rdmascope::watch {

struct KeepOptions {
  std::string folder;
  std::uint64_t ring_bytes = 0;
  std::uint64_t quota_bytes = 0;
};

/// Asks for the whole ring to be saved. Safe to call from a signal handler.
void request_save();

/// Keeps the ring, and saves from it on a thread of its own.
class Recorder {
 public:
  /// Throws InputError if the folder cannot be used.
  Recorder(const KeepOptions& keep, RunOptions options, Listener& listener, Tallies& tallies);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Waits for the saves that have been started.
  ~Recorder();

  Ring& ring() { return ring_; }
  /// After each check, with the incidents that it raised.
  void follow(const Incidents& incidents, const std::vector<const Incident*>& raised,
              const Checkpoint& at);

  enum class Urgency : std::uint8_t {
    /// Once the packets after the incident are in, and the saves before it leave room.
    when_due,
    /// No more packets are coming for now.
    when_possible,
    now
  };
  void save(Urgency urgency, const Checkpoint& at, const CaptureInfo& info);

 private:
  struct Job {
    RingSnapshot ring;
    /// Empty for a save on demand.
    std::vector<Wanted> wanted;
    Moment now;
    CaptureInfo info;
  };

  bool start(std::vector<Wanted>& wanted, bool must, Moment now, const CaptureInfo& info);
  void work();
  void write(Clip clip, const Job& job);

  std::uint64_t ring_bytes_;
  RunOptions options_;
  Listener& listener_;
  Tallies& tallies_;
  KeepFolder folder_;
  Ring ring_;
  std::vector<Wanted> wanted_;
  /// When the first of those is due, as Checkpoint::elapsed.
  Nanos due_at_ = 0;
  bool demanded_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  /// What the snapshots of unfinished jobs keep alive.
  std::uint64_t held_bytes_ = 0;
  bool ending_ = false;
  std::thread saver_;
};

}  // namespace rdmascope::watch
