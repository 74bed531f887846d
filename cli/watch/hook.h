#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "run/watch/listener.h"
#include "run/watch/metrics.h"
#include "watch/console.h"

namespace rdmascope::watch {

struct HookOptions {
  /// A path, or a name on PATH.
  std::string program;
  Nanos timeout = 10 * second;
  std::uint64_t runs_a_minute = 60;
};

/// Runs the user's program for each event, one at a time and in order, on a thread of its own.
class Hook {
 public:
  /// Throws InputError if there is no such program.
  Hook(HookOptions options, Console& console, Tallies& tallies);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  /// Gives the events that still wait a few seconds in all.
  ~Hook();

  /// Never waits.
  void offer(const Notice& notice);

 private:
  using Clock = std::chrono::steady_clock;

  void work();
  void run(const std::string& event);
  /// Returns the status, or nothing if it had to be killed.
  std::optional<int> wait_for(pid_t child);
  void skip(const std::string& cause);
  void fail(const std::string& cause);

  HookOptions options_;
  std::string path_;
  Console& console_;
  Tallies& tallies_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> events_;
  /// Runs that the rate still allows.
  double allowance_;
  Clock::time_point allowed_at_ = Clock::now();
  std::optional<Clock::time_point> end_by_;
  std::thread runner_;
};

}  // namespace rdmascope::watch
