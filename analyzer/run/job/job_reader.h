#pragma once

#include <memory>
#include <span>
#include <vector>

#include "analysis/path/fingerprint.h"
#include "base/cache_aligned.h"
#include "run/trace_path.h"
#include "track/switch_clock.h"

namespace rdmascope {

/// Whether the same packet can be told in another capture.
inline bool can_be_shared(const Packet& packet) {
  return is_traceable(packet) || packet.is_only_counted();
}

using PacketRoom = std::vector<Packet, CacheAligned<Packet>>;

/// One of a job's captures, a batch at a time.
class JobReader {
 public:
  explicit JobReader(const PathInput& input) : input_{&input} {}

  /// Reads the next batch, and decodes it into `room` without checking CRCs. Empty at the end.
  /// Throws PathInputError.
  std::span<const Packet> next(DecodeOptions options, PacketRoom& room) {
    try {
      if (!source_) source_ = input_->open();
      if (!source_->next(batch_)) return {};
    } catch (const InputError& error) {
      throw PathInputError{error, input_->name};
    }
    clock_.correct(batch_.frames);
    if (room.size() < batch_.frames.size()) room.resize(batch_.frames.size());
    options.check_crcs = false;
    decode(batch_.frames, options, room.data());
    return {room.data(), batch_.frames.size()};
  }

  std::span<const Frame> frames() const { return batch_.frames; }
  /// Only after next().
  const CaptureInfo& info() const { return source_->info(); }

 private:
  const PathInput* input_;
  std::unique_ptr<FrameSource> source_;
  FrameBatch batch_;
  SwitchClock clock_;
};

}  // namespace rdmascope
