#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace rdmascope::watch {

/// Writes on a thread of its own, so that a reader that hangs holds nobody up.
class LineWriter {
 public:
  /// Is told of text that was lost, and why, on any thread.
  using OnLoss = std::function<void(const std::string& cause)>;

  /// To a descriptor that stays open.
  explicit LineWriter(int descriptor, OnLoss on_loss = {});
  /// To the end of a file, which may be rotated meanwhile, or to a named pipe, whose readers may
  /// come and go.
  LineWriter(std::string path, OnLoss on_loss);
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  /// Waits for what is left only while the reader keeps taking it.
  ~LineWriter();

  /// Never waits. Text for which the backlog has no room is lost whole.
  void write(std::string text);
  bool is_behind() const;

 private:
  struct Shared;
  void start();

  /// The thread shares it, since one that is stuck in a write is left behind.
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace rdmascope::watch
