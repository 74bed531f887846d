#include "watch/line_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <mutex>
#include <string_view>
#include <tuple>
#include <utility>

namespace rdmascope::watch {
namespace {

constexpr std::size_t most_backlog_bytes = 16 << 20;

/// Returns 0, or the error.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(descriptor, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd waited{descriptor, POLLOUT, 0};
      poll(&waited, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

/// A crash may have cut the file's last line short.
bool ends_in_mid_line(const std::string& path, off_t size) {
  const int descriptor = size > 0 ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return false;
  char last = '\n';
  const bool cut = pread(descriptor, &last, 1, size - 1) == 1 && last != '\n';
  close(descriptor);
  return cut;
}

}  // namespace

struct LineWriter::Shared {
  /// Returns 0, or the error.
  int deliver(const std::string& text) {
    if (path.empty()) return write_all(descriptor, text);
    if (descriptor < 0)
      descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    struct stat file {};
    if (descriptor < 0 || fstat(descriptor, &file) != 0) return errno;
    const bool regular = S_ISREG(file.st_mode);
    const int error =
        write_all(descriptor, regular && ends_in_mid_line(path, file.st_size) ? '\n' + text : text);
    // Half a line is taken back. If that fails too, the next line starts afresh.
    if (error != 0 && regular) std::ignore = ftruncate(descriptor, file.st_size);
    if (error != 0 || regular) close(std::exchange(descriptor, -1));
    return error;
  }

  void work() {
    std::unique_lock lock{mutex};
    while (true) {
      changed.wait(lock, [&] { return ending || !backlog.empty(); });
      if (backlog.empty()) break;
      const std::string text = backlog.front();
      lock.unlock();
      const int error = deliver(text);
      lock.lock();
      if (error != 0 && on_loss) on_loss(std::strerror(error));
      backlog.pop_front();
      backlog_bytes -= text.size();
      ++finished;
      changed.notify_all();
    }
    if (!path.empty() && descriptor >= 0) close(descriptor);
  }

  int descriptor = -1;
  std::string path;
  std::mutex mutex;
  std::condition_variable changed;
  OnLoss on_loss;
  std::deque<std::string> backlog;
  std::size_t backlog_bytes = 0;
  std::uint64_t finished = 0;
  bool ending = false;
};

LineWriter::LineWriter(int descriptor, OnLoss on_loss) : shared_{std::make_shared<Shared>()} {
  shared_->descriptor = descriptor;
  shared_->on_loss = std::move(on_loss);
  start();
}

LineWriter::LineWriter(std::string path, OnLoss on_loss) : shared_{std::make_shared<Shared>()} {
  shared_->path = std::move(path);
  shared_->on_loss = std::move(on_loss);
  start();
}

void LineWriter::start() {
  thread_ = std::thread{[shared = shared_] { shared->work(); }};
}

LineWriter::~LineWriter() {
  constexpr std::chrono::seconds patience{3};
  Shared& shared = *shared_;
  std::unique_lock lock{shared.mutex};
  shared.ending = true;
  shared.changed.notify_all();
  while (!shared.backlog.empty()) {
    const std::uint64_t before = shared.finished;
    if (shared.changed.wait_for(lock, patience, [&] { return shared.finished != before; }))
      continue;
    for (std::size_t i = 0; shared.on_loss && i < shared.backlog.size(); ++i)
      shared.on_loss("nothing reads them");
    shared.on_loss = nullptr;
    thread_.detach();
    return;
  }
  lock.unlock();
  thread_.join();
}

void LineWriter::write(std::string text) {
  const std::scoped_lock lock{shared_->mutex};
  if (shared_->backlog_bytes >= most_backlog_bytes) {
    if (shared_->on_loss) shared_->on_loss("their reader does not keep up");
    return;
  }
  shared_->backlog_bytes += text.size();
  shared_->backlog.push_back(std::move(text));
  shared_->changed.notify_all();
}

bool LineWriter::is_behind() const {
  const std::scoped_lock lock{shared_->mutex};
  return !shared_->backlog.empty();
}

}  // namespace rdmascope::watch
