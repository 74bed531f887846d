#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "run/watch/listener.h"
#include "watch/line_writer.h"

namespace rdmascope::watch {

/// Standard error: a line for each event or message, and on a terminal a status line below them.
/// Any thread may call it.
class Console {
 public:
  explicit Console(std::string source_name);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  void show(const Notice& notice);
  void show(const Status& status);
  void say(const std::string& message);
  /// For a trouble that may repeat without end: at most once a minute for each `topic`.
  void say_seldom(const std::string& topic, const std::string& message);
  /// Takes the status line away for good, and then writes `text` as it is.
  void end_with(const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;
  void write_above_status(const std::string& text);

  std::string source_name_;
  std::mutex mutex_;
  bool shows_status_;
  bool colour_;
  std::string status_line_;
  Clock::time_point status_shown_at_ = Clock::now();
  std::uint64_t frames_shown_ = 0;
  std::map<std::string, Clock::time_point> said_at_;
  LineWriter writer_{STDERR_FILENO};
};

}  // namespace rdmascope::watch
