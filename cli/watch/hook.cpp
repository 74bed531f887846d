#include "watch/hook.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace rdmascope::watch {
namespace {

constexpr std::size_t most_waiting_events = 256;
constexpr std::chrono::seconds time_to_wind_up{5};

bool is_program(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && access(path.c_str(), X_OK) == 0;
}

/// Found now, since a mistake must not wait for the first incident to show.
std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (is_program(name)) return name;
  } else if (const char* folders = std::getenv("PATH")) {
    for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
      std::string path = fmt::format("{}/{}", std::string{folder}, name);
      if (is_program(path)) return path;
    }
  }
  const char* advice = name.find(' ') != std::string::npos
                           ? "; it is run without a shell or arguments, so put those in a script"
                       : is_program("./" + name) ? "; for one in this folder, begin with ./"
                                                 : "";
  throw InputError{
      fmt::format("--on-finding: '{}' is no program that can be run{}", printable(name), advice)};
}

/// Returns 0, or the error. The child leads a process group, so that what it starts ends with it.
int spawn(std::string path, int input, pid_t& child) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  // Standard output may be carrying events.
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  char* const words[] = {path.data(), nullptr};
  const int error = posix_spawn(&child, path.c_str(), &files, &attributes, words, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

Hook::Hook(HookOptions options, Console& console, Tallies& tallies)
    : options_{std::move(options)},
      path_{find_program(options_.program)},
      console_{console},
      tallies_{tallies},
      allowance_{static_cast<double>(options_.runs_a_minute)} {
  // A parent that ignores this would keep us from learning how a child ended.
  std::signal(SIGCHLD, SIG_DFL);
  runner_ = std::thread{[this] { work(); }};
}

Hook::~Hook() {
  {
    const std::scoped_lock lock{mutex_};
    end_by_ = Clock::now() + time_to_wind_up;
  }
  changed_.notify_all();
  runner_.join();
}

void Hook::offer(const Notice& notice) {
  const std::scoped_lock lock{mutex_};
  const auto most = static_cast<double>(options_.runs_a_minute);
  const std::chrono::duration<double, std::ratio<60>> minutes = Clock::now() - allowed_at_;
  allowed_at_ = Clock::now();
  allowance_ = std::min(most, allowance_ + minutes.count() * most);
  // Updates leave half of the runs to the events that matter more.
  const double reserve = notice.kind == Notice::Kind::updated ? most / 2 : 0;
  if (allowance_ < 1 + reserve)
    return skip(fmt::format("--hook-rate allows {} a minute", options_.runs_a_minute));
  if (events_.size() >= most_waiting_events) return skip("it does not keep up");
  allowance_ -= 1;
  events_.push_back(notice.json + '\n');
  changed_.notify_all();
}

void Hook::skip(const std::string& cause) {
  ++tallies_.hooks_skipped;
  console_.say_seldom("hook skipped",
                      fmt::format("{} is not run for some events: {}", options_.program, cause));
}

void Hook::fail(const std::string& cause) {
  ++tallies_.hooks_failed;
  console_.say_seldom("hook failed", fmt::format("{} {}", options_.program, cause));
}

void Hook::work() {
  // The right to capture, as systemd grants it, would pass to the children of this thread.
  prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0UL, 0UL, 0UL);
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [&] { return end_by_ || !events_.empty(); });
    if (events_.empty()) return;
    const std::string event = std::move(events_.front());
    events_.pop_front();
    if (end_by_ && Clock::now() >= *end_by_) {
      skip("the watch has ended");
      continue;
    }
    lock.unlock();
    run(event);
    lock.lock();
  }
}

void Hook::run(const std::string& event) {
  // Unlike a pipe, a file in memory takes it all whether or not the program reads.
  const int input = memfd_create("rdmascope-event", MFD_CLOEXEC);
  const bool written =
      input >= 0 && pwrite(input, event.data(), event.size(), 0) == std::ssize(event);
  pid_t child = 0;
  const int error = written ? spawn(path_, input, child) : errno;
  if (input >= 0) close(input);
  if (!written || error != 0) {
    return fail(fmt::format("could not be run: {}{}", std::strerror(error),
                            error == ENOEXEC ? "; a script needs a #! line" : ""));
  }
  const std::optional<int> status = wait_for(child);
  if (!status) {
    ++tallies_.hooks_timed_out;
    console_.say_seldom("hook timed out",
                        fmt::format("{} took too long, and was killed", options_.program));
  } else if (WIFSIGNALED(*status)) {
    fail(fmt::format("died of signal {}", WTERMSIG(*status)));
  } else if (WEXITSTATUS(*status) != 0) {
    fail(fmt::format("exited with status {}", WEXITSTATUS(*status)));
  } else {
    ++tallies_.hooks_succeeded;
  }
}

std::optional<int> Hook::wait_for(pid_t child) {
  const Clock::time_point deadline = Clock::now() + std::chrono::nanoseconds{options_.timeout};
  const auto has_time = [&] {
    const std::scoped_lock lock{mutex_};
    return Clock::now() < std::min(deadline, end_by_.value_or(deadline));
  };
  int status = 0;
  while (has_time()) {
    if (waitpid(child, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  kill(-child, SIGKILL);
  // One that is stuck in the kernel, as on a dead file server, cannot be waited for.
  for (int tries = 0; tries < 200 && waitpid(child, &status, WNOHANG) == 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  return std::nullopt;
}

}  // namespace rdmascope::watch
