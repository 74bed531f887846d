#include "track/switch_clock.h"

#include <algorithm>
#include <cstdlib>

#include "wire/arista.h"
#include "wire/layers.h"

namespace rdmascope {
namespace {

/// Where the two clocks differ by whole seconds, both are set, and the rest is the frame's way to
/// the collector.
Nanos shift_between_clocks(Nanos difference) {
  constexpr Nanos longest_way = 50 * millisecond;
  const Nanos rest = ((difference + second / 2) % second + second) % second - second / 2;
  return std::abs(rest) < longest_way ? difference - rest : difference;
}

}  // namespace

void SwitchClock::correct(std::span<Frame> frames) {
  for (Frame& frame : frames) {
    if (frames_to_search_ == 0) return;
    Packet unused;
    if (const std::uint32_t at = decode_layers(frame, {.check_crcs = false}, unused)) {
      correct(frame, frame.data + at);
    } else if (!shift_) {
      --frames_to_search_;
    }
  }
}

void SwitchClock::correct(Frame& frame, const std::uint8_t* header) {
  // Further apart than this, a clock was set, or the short form's seconds have wrapped.
  constexpr Nanos longest_drift = 2 * second;
  if (arista::nanoseconds(header) >= second) return;
  const Nanos stamp = arista::seconds(header) * second + arista::nanoseconds(header);
  if (!shift_) first_stamp_ = stamp;
  const bool is_first = !shift_;
  is_running_ = is_running_ || stamp != first_stamp_;
  const Nanos difference = frame.time - stamp;
  if (is_first || std::abs(difference - *shift_) > longest_drift)
    shift_ = shift_between_clocks(difference);
  if (is_first || is_running_) frame.time = std::clamp<Nanos>(stamp + *shift_, 0, latest_time);
}

}  // namespace rdmascope
