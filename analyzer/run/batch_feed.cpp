#include "run/batch_feed.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "capture/stop.h"

namespace rdmascope {

BatchFeed::BatchFeed(FrameSource& source, const DecodeOptions& options, SecondThread second_thread)
    : source_{source}, options_{options}, endless_{!source.progress()} {
  if (second_thread == SecondThread::never ||
      (second_thread == SecondThread::if_it_helps && std::thread::hardware_concurrency() < 2)) {
    return;
  }
  try {
    reader_ = std::thread{[this] { read_ahead(); }};
  } catch (const std::system_error&) {
    // Under a limit on threads or memory, one thread does it all.
  }
}

BatchFeed::~BatchFeed() {
  if (!reader_.joinable()) return;
  std::unique_lock lock{mutex_};
  abandoned_ = true;
  // The reader may be waiting on a pipe that will never end.
  if (!ended_ && endless_) request_stop();
  lock.unlock();
  changed_.notify_all();
  reader_.join();
}

bool BatchFeed::read(DecodedBatch& batch) {
  if (!source_.next(batch.raw)) return false;
  switch_clock_.correct(batch.raw.frames);
  const std::vector<CaptureInterface>& interfaces = source_.info().interfaces;
  batch.interfaces.reset();
  if (interfaces.size() != std::exchange(interfaces_told_, interfaces.size()))
    batch.interfaces = interfaces;
  batch.progress = source_.progress();
  batch.decoded = false;
  return true;
}

void BatchFeed::decode_all(DecodedBatch& batch) const {
  batch.packets.fill(batch.raw.frames, options_);
  batch.decoded = true;
}

void BatchFeed::read_ahead() {
  std::unique_lock lock{mutex_, std::defer_lock};
  try {
    for (std::size_t count = 0; read(slots_[count % slot_count]); ++count) {
      lock.lock();
      const bool caller_has_work = filled_ > taken_;
      lock.unlock();
      if (caller_has_work) decode_all(slots_[count % slot_count]);

      lock.lock();
      ++filled_;
      changed_.notify_all();
      wait_for_room(lock);
      if (abandoned_) return;
      lock.unlock();
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  lock.lock();
  ended_ = true;
  changed_.notify_all();
}

/// Waking a thread costs the waker as much as half a batch, and the caller has the least time. So
/// the reader first naps, and asks to be woken only if the caller is slow.
void BatchFeed::wait_for_room(std::unique_lock<std::mutex>& lock) {
  constexpr std::chrono::microseconds nap{400};
  const auto can_go_on = [&] { return abandoned_ || filled_ - released_ < slot_count; };
  if (changed_.wait_for(lock, nap, can_go_on)) return;
  reader_waits_ = true;
  changed_.wait(lock, [&] { return abandoned_ || filled_ - released_ <= slot_count / 2; });
  reader_waits_ = false;
}

void BatchFeed::release_taken() {
  released_ = taken_;
  if (reader_waits_ && filled_ - released_ == slot_count / 2) changed_.notify_all();
}

bool BatchFeed::is_ready(Nanos patience) {
  if (!reader_.joinable()) return true;
  std::unique_lock lock{mutex_};
  release_taken();
  return changed_.wait_for(lock, std::chrono::nanoseconds{patience},
                           [&] { return filled_ > taken_ || ended_; });
}

DecodedBatch* BatchFeed::wait_for_batch() {
  std::unique_lock lock{mutex_};
  release_taken();
  changed_.wait(lock, [&] { return filled_ > taken_ || ended_; });
  if (filled_ > taken_) return &slots_[taken_++ % slot_count];
  if (failure_) std::rethrow_exception(failure_);
  return nullptr;
}

const DecodedBatch* BatchFeed::next() {
  DecodedBatch* batch = reader_.joinable() ? wait_for_batch()
                        : read(slots_[0])  ? slots_.data()
                                           : nullptr;
  if (batch != nullptr && !batch->decoded) decode_all(*batch);
  return batch;
}

}  // namespace rdmascope
