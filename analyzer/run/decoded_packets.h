#pragma once

#include <cstdlib>
#include <functional>
#include <span>
#include <vector>

#include "base/cache_aligned.h"
#include "track/engine/batch_plan.h"
#include "wire/decode.h"

namespace rdmascope {

/// Some frames, made ready for the engine. They borrow the frames' bytes.
class DecodedPackets {
 public:
  /// Changes packets once they are decoded.
  using Amend = std::function<void(std::span<Packet>)>;

  void fill(std::span<const Frame> frames, const DecodeOptions& options, const Amend& amend = {}) {
    count_ = frames.size();
    // Never shrunk, since growing again would clear what is about to be overwritten.
    if (packets_.size() < count_) packets_.resize(count_);
    decode(frames, options, packets_.data());
    if (amend) amend({packets_.data(), count_});
    plan_.make(all());
    if (plan_.latest() - plan_.earliest() < hour) return;
    mend_stray_times();
    plan_.make(all());
  }

  std::span<const Packet> all() const { return {packets_.data(), count_}; }
  const FlowHint* hints() const { return plan_.hints(); }
  const BatchPlan& plan() const { return plan_; }

 private:
  static constexpr Nanos hour = 3'600 * second;

  /// A timestamp an hour or more from two neighbours that agree is damaged. Left alone, it would
  /// show as a wait or a round trip of that length.
  void mend_stray_times() {
    for (std::size_t i = 1; i + 1 < count_; ++i) {
      const Nanos before = packets_[i - 1].time;
      if (std::abs(packets_[i].time - before) >= hour &&
          std::abs(packets_[i + 1].time - before) < 60 * second) [[unlikely]]
        packets_[i].time = before;
    }
  }

  std::vector<Packet, CacheAligned<Packet>> packets_;
  BatchPlan plan_;
  std::size_t count_ = 0;
};

}  // namespace rdmascope
