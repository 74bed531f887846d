#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "capture/source.h"
#include "run/decoded_packets.h"
#include "track/switch_clock.h"
#include "wire/decode.h"

namespace rdmascope {

struct DecodedBatch {
  FrameBatch raw;
  DecodedPackets packets;
  bool decoded = false;
  /// Set when the capture has described new interfaces.
  std::optional<std::vector<CaptureInterface>> interfaces;
  std::optional<double> progress;
};

/// Yields a source's frames, decoded and in order. With a second thread it reads ahead, and each
/// batch is decoded by whichever thread has time: the reader on a plain file, the caller on a
/// compressed one.
class BatchFeed {
 public:
  /// `if_it_helps` is where there is a processor for it. is_ready() needs it `always`.
  enum class SecondThread : std::uint8_t { never, if_it_helps, always };

  BatchFeed(FrameSource& source, const DecodeOptions& options, SecondThread second_thread);
  BatchFeed(FrameSource& source, const DecodeOptions& options, bool use_second_thread)
      : BatchFeed{source, options,
                  use_second_thread ? SecondThread::if_it_helps : SecondThread::never} {}
  BatchFeed(const BatchFeed&) = delete;
  BatchFeed& operator=(const BatchFeed&) = delete;
  ~BatchFeed();

  /// Valid until the next call. Null at the end, when the source may be used again.
  const DecodedBatch* next();
  /// Gives back the last batch, and says whether next() has more to tell within `patience`. With no
  /// second thread it always says yes.
  bool is_ready(Nanos patience);

 private:
  static constexpr std::size_t slot_count = 10;

  bool read(DecodedBatch& batch);
  void decode_all(DecodedBatch& batch) const;
  void read_ahead();
  void wait_for_room(std::unique_lock<std::mutex>& lock);
  void release_taken();
  DecodedBatch* wait_for_batch();

  FrameSource& source_;
  const DecodeOptions& options_;
  /// A pipe or a live device.
  bool endless_;
  SwitchClock switch_clock_;
  std::size_t interfaces_told_ = 0;
  std::array<DecodedBatch, slot_count> slots_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t filled_ = 0;
  std::size_t taken_ = 0;
  std::size_t released_ = 0;
  bool reader_waits_ = false;
  bool ended_ = false;
  bool abandoned_ = false;
  std::exception_ptr failure_;
  std::thread reader_;
};

}  // namespace rdmascope
