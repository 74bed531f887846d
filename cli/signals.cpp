#include "signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <stdexcept>

#include "capture/stop.h"

namespace rdmascope {
namespace {

std::array<std::atomic<const char*>, 16> unfinished_files;
std::atomic<int> endless_reads = 0;

void on_signal(int number) {
  if ((number == SIGINT || number == SIGTERM) && endless_reads > 0 && !stop_requested()) {
    return request_stop();
  }
  for (const auto& slot : unfinished_files) {
    if (const char* path = slot) unlink(path);
  }
  // Dying of the signal tells a calling shell to stop its loop too.
  std::signal(number, SIG_DFL);
  std::raise(number);
}

bool replace_unfinished(const char* from, const char* to) {
  for (auto& slot : unfinished_files) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return true;
  }
  return false;
}

}  // namespace

void install_signal_handlers() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGABRT}) {
    // nohup ignores SIGHUP on purpose.
    if (std::signal(number, on_signal) == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);
  }
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

InterruptStopsReading::InterruptStopsReading(bool active) : active_{active} {
  endless_reads += active_ ? 1 : 0;
}
InterruptStopsReading::~InterruptStopsReading() { endless_reads -= active_ ? 1 : 0; }

void remove_on_signal(const char* path) {
  if (!replace_unfinished(nullptr, path)) throw std::logic_error{"too many output files"};
}

void forget_removal(const char* path) { replace_unfinished(path, nullptr); }

}  // namespace rdmascope
