#include "capture/stop.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

namespace rdmascope {
namespace {

std::atomic<bool> stop_flag{false};
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets the flag");

/// A signal may land on another thread, so a waiting reader wakes this often to look at the flag.
constexpr Nanos stop_check_interval = 50 * millisecond;

}  // namespace

void request_stop() { stop_flag = true; }
bool stop_requested() { return stop_flag; }
void withdraw_stop_request() { stop_flag = false; }

bool wait_for_input(int descriptor, Nanos patience) {
  const bool endless = patience < 0;
  while (!stop_requested()) {
    const Nanos slice = endless ? stop_check_interval : std::min(patience, stop_check_interval);
    pollfd waited{descriptor, POLLIN, 0};
    const int ready = poll(&waited, 1, static_cast<int>((slice + millisecond - 1) / millisecond));
    // An error is left for the read that follows to describe.
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    patience -= endless ? 0 : slice;
    if (!endless && patience <= 0) return true;
  }
  return false;
}

}  // namespace rdmascope
