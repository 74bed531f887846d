#pragma once

#include <span>
#include <vector>

#include "base/cache_aligned.h"
#include "track/engine/look_ahead.h"
#include "wire/decode.h"

namespace rdmascope {

/// Some frames, made ready for the engine. They borrow the frames' bytes.
class DecodedPackets {
 public:
  void fill(std::span<const Frame> frames, const DecodeOptions& options) {
    count_ = frames.size();
    // Never shrunk, since growing again would clear what is about to be overwritten.
    if (packets_.size() < count_) {
      packets_.resize(count_);
      hints_.resize(count_);
    }
    decode(frames, options, packets_.data());
    make_hints(all(), hints_.data());
  }

  std::span<const Packet> all() const { return {packets_.data(), count_}; }
  const FlowHint* hints() const { return hints_.data(); }

 private:
  std::vector<Packet, CacheAligned<Packet>> packets_;
  std::vector<FlowHint> hints_;
  std::size_t count_ = 0;
};

}  // namespace rdmascope
