#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "capture/frame.h"

namespace rdmascope {

/// Gives frames the times that a switch stamped on them, which are free of the collector's jitter.
/// The switch may keep TAI or no real time at all, so its stamps are shifted to the capture's
/// clock, where frames without a stamp still fit in.
class SwitchClock {
 public:
  /// Takes all frames, in file order.
  void correct(std::span<Frame> frames);

 private:
  void correct(Frame& frame, const std::uint8_t* header);

  /// A capture whose first frames have no stamp is not searched further.
  std::uint32_t frames_to_search_ = 1000;
  /// From the switch's time to the capture's.
  std::optional<Nanos> shift_;
  Nanos first_stamp_ = 0;
  bool is_running_ = false;
};

}  // namespace rdmascope
