#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "capture/source.h"

namespace rdmascope {

/// How a capture is going, in times of day.
struct LiveStatus {
  /// How many frames have been read.
  FrameNumber frames = 0;
  /// No further frame came before this time.
  Nanos quiet_until = 0;
  /// Frames from before this time may have been missed: dropped, or sent while the link was away.
  Nanos blind_until = 0;
  /// Absent where the device cannot tell.
  std::optional<std::uint64_t> dropped;
  bool link_up = true;
  std::uint64_t clock_steps = 0;
  /// The last frame before the latest of those steps.
  FrameNumber stepped_after = 0;
};

/// Follows a capture that has no end. It is called on the thread that reads.
class LiveObserver {
 public:
  virtual ~LiveObserver() = default;
  /// Before the frames that it counts are yielded, and many times a second while none come.
  virtual void on_status(const LiveStatus& status) = 0;
  virtual void on_message(const std::string& message) = 0;
};

struct LiveOptions {
  /// A network interface, or an RDMA device such as mlx5_0.
  std::string device;
  /// 0 for whole frames.
  std::uint32_t snap_length = 0;
  std::optional<Nanos> duration;
  /// Of frames that pass the filter.
  std::optional<std::uint64_t> count;
  /// With one, a device that fails is opened again, where it would otherwise end the capture.
  LiveObserver* observer = nullptr;
};

/// Captures until the duration, the count or a stop request. Throws InputError.
std::unique_ptr<FrameSource> open_live(const LiveOptions& live, const ReadOptions& options = {});

}  // namespace rdmascope
