#include "run/batch_feed.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "capture/stop.h"
#include "model/limits.h"

namespace rdmascope {
namespace {

/// Waking a thread costs the waker a good part of a batch, so it is done for several at once.
constexpr std::size_t batches_worth_a_wake = 4;
/// A thread for each shard, and some to read and decode meanwhile.
constexpr unsigned most_useful_threads = shard_count + 8;

/// Does `work` without the lock, and returns what it threw.
template <typename Work>
std::exception_ptr unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  std::exception_ptr failure;
  lock.unlock();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  return failure;
}

}  // namespace

BatchFeed::BatchFeed(FrameSource& source, const DecodeOptions& options, unsigned threads,
                     std::size_t group, DecodedPackets::Amend amend)
    : source_{source},
      options_{options},
      amend_{std::move(amend)},
      group_{group},
      endless_{!source.progress()},
      slow_to_read_{source.is_slow()},
      // The caller's group, the next, and a few for threads that would otherwise wait.
      slots_(threads > 1 ? 2 * group + 2 * batches_worth_a_wake : group),
      helpers_to_start_{std::clamp(threads, 1U, most_useful_threads) - 1} {
  // A buffer takes hardly any memory until it is filled.
  spare_buffers_.resize(2 * slots_.size());
  for (auto& buffer : spare_buffers_) buffer = std::make_unique<Buffer>();
  // A small file is over before a thread would have started, so a file's start later.
  if (endless_) start_helpers();
}

BatchFeed::~BatchFeed() {
  Lock lock{mutex_};
  abandoned_ = true;
  // A helper may be waiting on a pipe that will never end.
  if (begun_ != read_ && !ended_ && endless_) request_stop();
  lock.unlock();
  for_helpers_.notify_all();
  for_turn_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void BatchFeed::start_helpers() {
  try {
    for (; helpers_to_start_ != 0; --helpers_to_start_) helpers_.emplace_back([this] { help(); });
  } catch (const std::system_error&) {
    // Under a limit on threads or memory, those that did start share the work.
    helpers_to_start_ = 0;
  }
}

void BatchFeed::help() {
  Lock lock{mutex_};
  while (!abandoned_) {
    const bool has_task = tasks_.front < tasks_.back;
    const bool has_batch = decoding_ < read_;
    // The next group takes several steps in turn, so it comes before work that can be done any
    // time.
    if (can_read() && (slow_to_read_ || begun_ < taken_ + group_ || (!has_task && !has_batch))) {
      read_one(lock);
    } else if (has_task) {
      // The caller starts from the front, so a task tends to stay with one processor's cache.
      run_task(lock, --tasks_.back);
    } else if (has_batch) {
      decode_one(lock);
    } else if (!linger(lock)) {
      ++idle_helpers_;
      for_helpers_.wait(lock);
      --idle_helpers_;
    }
  }
}

bool BatchFeed::linger(Lock& lock) {
  // Another thread's step on a file is mostly over before this one could have slept and been woken.
  constexpr std::chrono::microseconds longest{60};
  if (endless_ || slow_to_read_) return false;
  const std::uint64_t before = steps_;
  const auto end = std::chrono::steady_clock::now() + longest;
  lock.unlock();
  while (steps_ == before && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  lock.lock();
  return steps_ != before || abandoned_;
}

/// Writing to memory that another processor has cached takes several times as long, so a thread
/// fills the buffers that it filled before.
std::unique_ptr<BatchFeed::Buffer> BatchFeed::take_buffer() {
  const auto own = std::find_if(spare_buffers_.rbegin(), spare_buffers_.rend(), [](auto& each) {
    return each->filler == std::this_thread::get_id();
  });
  // The first is one that was never used, if any is left.
  const auto place = own != spare_buffers_.rend() ? std::prev(own.base()) : spare_buffers_.begin();
  std::unique_ptr<Buffer> buffer = std::move(*place);
  spare_buffers_.erase(place);
  buffer->filler = std::this_thread::get_id();
  return buffer;
}

bool BatchFeed::load(Lock& lock, std::size_t number) {
  const std::optional<std::uint64_t> reserved = source_.reserve();
  loads_ahead_ = reserved.has_value();
  if (reserved) {
    if ((caller_waits_ || idle_helpers_ != 0) && can_read()) wake_one();
    FrameBatch& raw = slot(number).buffer->batch.raw;
    // Whatever fails here is tried again by next().
    unlocked(lock, [&] { source_.load(raw, *reserved); });
  }
  while (read_ != number && !ended_ && !abandoned_) {
    if (!linger(lock)) for_turn_.wait(lock);
  }
  return !ended_ && !abandoned_;
}

void BatchFeed::read_one(Lock& lock) {
  const std::size_t number = begun_++;
  DecodedBatch& batch = (slot(number).buffer = take_buffer())->batch;
  if (!load(lock, number)) return;
  bool has_frames = false;
  read_failure_ = unlocked(lock, [&] {
    if (!source_.next(batch.raw)) return;
    if (!source_.has_final_times()) switch_clock_.correct(batch.raw.frames);
    const std::vector<CaptureInterface>& interfaces = source_.info().interfaces;
    batch.interfaces.reset();
    if (interfaces.size() != std::exchange(interfaces_told_, interfaces.size()))
      batch.interfaces = interfaces;
    batch.progress = source_.progress();
    has_frames = true;
  });
  ++steps_;
  for_turn_.notify_all();
  if (!has_frames) {
    ended_ = true;
    return for_caller_.notify_one();
  }
  slot(read_++).decoded = false;
  const bool another_is_free = caller_waits_ || idle_helpers_ != 0;
  if (slow_to_read_ || (endless_ && another_is_free)) {
    if (endless_ || read_ - decoding_ >= std::min(group_, batches_worth_a_wake)) wake_one();
    return;
  }
  // Its bytes are in this processor's cache, so another thread had better read the next.
  if (another_is_free && can_read()) wake_one();
  decode_one(lock);
}

void BatchFeed::decode_one(Lock& lock) {
  Slot& own = slot(decoding_++);
  DecodedBatch& batch = own.buffer->batch;
  own.failure = unlocked(lock, [&] { batch.packets.fill(batch.raw.frames, options_, amend_); });
  own.decoded = true;
  ++steps_;
  if (caller_waits_ && group_is_ready()) for_caller_.notify_one();
}

void BatchFeed::run_task(Lock& lock, std::size_t index) {
  const auto& task = *tasks_.task;
  if (const std::exception_ptr failure = unlocked(lock, [&] { task(index); }))
    tasks_.failure = failure;
  if (--tasks_.unfinished != 0) return;
  ++steps_;
  if (caller_waits_) for_caller_.notify_one();
}

void BatchFeed::wake_one() { (caller_waits_ ? for_caller_ : for_helpers_).notify_one(); }

template <typename Done>
void BatchFeed::prepare_until(Lock& lock, Done done) {
  while (!done()) {
    if (decoding_ < read_) {
      decode_one(lock);
    } else if (can_read() && (helpers_.empty() || !(endless_ || slow_to_read_))) {
      read_one(lock);
      if (read_ > 1 && !ended_) start_helpers();
      if (idle_helpers_ != 0) for_helpers_.notify_one();
    } else if (!linger(lock)) {
      if (can_read()) for_helpers_.notify_one();
      caller_waits_ = true;
      for_caller_.wait(lock);
      caller_waits_ = false;
    }
  }
}

bool BatchFeed::group_is_ready() {
  const std::size_t end = std::min(read_, taken_ + group_);
  if (end - taken_ < group_ && !ended_ && !(endless_ && end != taken_)) return false;
  for (std::size_t number = taken_; number < end; ++number) {
    if (!slot(number).decoded) return false;
  }
  return true;
}

void BatchFeed::release_taken() {
  for (; released_ < taken_; ++released_)
    spare_buffers_.push_back(std::move(slot(released_).buffer));
  ++steps_;
  if (idle_helpers_ != 0 && can_read() &&
      begun_ - released_ + batches_worth_a_wake <= slots_.size())
    for_helpers_.notify_one();
}

std::span<const DecodedBatch* const> BatchFeed::next_group() {
  Lock lock{mutex_};
  release_taken();
  prepare_until(lock, [&] { return group_is_ready(); });
  given_.clear();
  for (; given_.size() < group_ && taken_ < read_; ++taken_) {
    if (slot(taken_).failure) std::rethrow_exception(slot(taken_).failure);
    given_.push_back(&slot(taken_).buffer->batch);
  }
  if (given_.empty() && read_failure_) std::rethrow_exception(read_failure_);
  return given_;
}

const DecodedBatch* BatchFeed::next() {
  const std::span<const DecodedBatch* const> group = next_group();
  return group.empty() ? nullptr : group[0];
}

bool BatchFeed::is_ready(Nanos patience) {
  if (helpers_.empty()) return true;
  Lock lock{mutex_};
  release_taken();
  caller_waits_ = true;
  const bool ready = for_caller_.wait_for(lock, std::chrono::nanoseconds{patience},
                                          [&] { return read_ > taken_ || ended_; });
  caller_waits_ = false;
  return ready;
}

void BatchFeed::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  Lock lock{mutex_};
  tasks_ = {.task = &task, .back = count, .unfinished = count};
  ++steps_;
  if (idle_helpers_ != 0) for_helpers_.notify_all();
  while (tasks_.front < tasks_.back) run_task(lock, tasks_.front++);
  prepare_until(lock, [&] { return tasks_.unfinished == 0; });
  if (tasks_.failure) std::rethrow_exception(tasks_.failure);
}

}  // namespace rdmascope
