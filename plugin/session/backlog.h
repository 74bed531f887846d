#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "run/decoded_packets.h"

namespace rdmascope::plugin {

/// Frames whose verdicts nobody is waiting for. Between two frames the stock dissectors push our
/// code and state out of the caches, so a batch costs a fraction of what its frames would alone.
class Backlog {
 public:
  bool has_room_for(const Frame& frame) const {
    return frames_.size() < most_frames && used_ + frame.captured_length <= most_bytes;
  }

  void add(Frame frame) {
    bytes_.resize(most_bytes);
    std::uint8_t* copy = bytes_.data() + used_;
    std::copy_n(frame.data, frame.captured_length, copy);
    frame.data = copy;
    used_ += frame.captured_length;
    frames_.push_back(frame);
  }

  /// Empties itself into the engine. The packets are valid until the next add().
  std::span<const Packet> feed(Engine& engine, const DecodeOptions& options) {
    if (frames_.empty()) return {};
    packets_.fill(frames_, options);
    packets_.feed_to(engine);
    frames_.clear();
    used_ = 0;
    return packets_.all();
  }

 private:
  static constexpr std::size_t most_frames = 256;
  static constexpr std::size_t most_bytes = 96 << 10;

  std::vector<std::uint8_t> bytes_;
  std::size_t used_ = 0;
  std::vector<Frame> frames_;
  DecodedPackets packets_;
};

}  // namespace rdmascope::plugin
