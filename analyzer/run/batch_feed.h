#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/workers.h"
#include "capture/source.h"
#include "run/decoded_packets.h"
#include "track/switch_clock.h"
#include "wire/decode.h"

namespace rdmascope {

struct DecodedBatch {
  FrameBatch raw;
  DecodedPackets packets;
  /// Set when the capture has described new interfaces.
  std::optional<std::vector<CaptureInterface>> interfaces;
  std::optional<double> progress;
};

/// Yields a source's frames, decoded and in order, and owns the threads of one capture. One thread
/// at a time cuts frames; any fetches a file's bytes, or decodes; and those with nothing to prepare
/// are lent to the caller.
class BatchFeed final : public Workers {
 public:
  /// `threads` includes the caller's. `group` is how many batches next_group() yields.
  BatchFeed(FrameSource& source, const DecodeOptions& options, unsigned threads,
            std::size_t group = 1, DecodedPackets::Amend amend = {});
  BatchFeed(const BatchFeed&) = delete;
  BatchFeed& operator=(const BatchFeed&) = delete;
  ~BatchFeed() override;

  /// Valid until the next call. Fewer come at the end, and when a pipe or a device has no more to
  /// give at once. Empty after the end, when the source may be used again.
  std::span<const DecodedBatch* const> next_group();
  /// The same for groups of one; null after the end.
  const DecodedBatch* next();
  /// Gives back the last group, and says whether there is more to tell within `patience`. With one
  /// thread it always says yes.
  bool is_ready(Nanos patience);

  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// A batch's memory, and the thread that last filled it.
  struct Buffer {
    DecodedBatch batch;
    std::thread::id filler;
  };
  struct Slot {
    std::unique_ptr<Buffer> buffer;
    bool decoded = false;
    std::exception_ptr failure;
  };
  /// The calls of one for_each(). Those from `front` to `back` have not begun.
  struct Tasks {
    const std::function<void(std::size_t)>* task = nullptr;
    std::size_t front = 0;
    std::size_t back = 0;
    std::size_t unfinished = 0;
    std::exception_ptr failure;
  };

  Slot& slot(std::size_t number) { return slots_[number % slots_.size()]; }
  std::unique_ptr<Buffer> take_buffer();
  void start_helpers();
  void help();
  bool can_read() const {
    return (loads_ahead_ || begun_ == read_) && !ended_ && begun_ - released_ < slots_.size();
  }
  // These four let go of the lock while they work.
  void read_one(Lock& lock);
  /// Returns when that batch's turn has come, or false if it never will.
  bool load(Lock& lock, std::size_t number);
  void decode_one(Lock& lock);
  void run_task(Lock& lock, std::size_t index);
  /// Works on batches, or else sleeps, until `done()`.
  template <typename Done>
  void prepare_until(Lock& lock, Done done);
  /// Lets go of the lock for a moment, and returns whether any step was taken meanwhile.
  bool linger(Lock& lock);
  bool group_is_ready();
  void wake_one();
  void release_taken();

  FrameSource& source_;
  const DecodeOptions& options_;
  const DecodedPackets::Amend amend_;
  const std::size_t group_;
  /// A pipe or a live device.
  const bool endless_;
  /// Reading is most of the work, so the thread that reads leaves the rest to others.
  const bool slow_to_read_;
  SwitchClock switch_clock_;
  std::size_t interfaces_told_ = 0;
  std::vector<Slot> slots_;
  std::vector<const DecodedBatch*> given_;

  std::mutex mutex_;
  std::condition_variable for_helpers_;
  std::condition_variable for_caller_;
  std::condition_variable for_turn_;
  // Counts of batches, each no more than the one before.
  std::size_t begun_ = 0;
  std::size_t read_ = 0;
  std::size_t decoding_ = 0;
  std::size_t taken_ = 0;
  std::size_t released_ = 0;
  Tasks tasks_;
  /// The one that was given back last comes last.
  std::vector<std::unique_ptr<Buffer>> spare_buffers_;
  /// Counts all that may give a thread something to do. It is read without the lock.
  std::atomic<std::uint64_t> steps_ = 0;
  /// Several threads can fetch the source's bytes at once.
  bool loads_ahead_ = false;
  bool ended_ = false;
  bool abandoned_ = false;
  bool caller_waits_ = false;
  std::size_t idle_helpers_ = 0;
  std::exception_ptr read_failure_;
  unsigned helpers_to_start_;
  std::vector<std::thread> helpers_;
};

}  // namespace rdmascope
