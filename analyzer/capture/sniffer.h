// The two ways to get frames from a device: libpcap, and libibverbs where libpcap cannot.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "capture/capture_info.h"

namespace rdmascope {

/// An open device. No call waits.
class Sniffer {
 public:
  /// Gets a frame's time, lengths and bytes, which last only for the call.
  using Receiver = std::function<void(const Frame&)>;

  Sniffer() = default;
  Sniffer(const Sniffer&) = delete;
  Sniffer& operator=(const Sniffer&) = delete;
  virtual ~Sniffer() = default;

  virtual CaptureInterface interface() const = 0;
  /// Hands over at most `most` frames. Returns why the device has failed; empty if it has not.
  virtual std::string take(int most, const Receiver& receiver) = 0;
  /// Becomes readable when take() has more.
  virtual int descriptor() const = 0;
  /// Frames that were lost for want of room since it was opened, if the device can tell.
  virtual std::optional<std::uint64_t> dropped() = 0;
  virtual bool link_is_up() const = 0;
};

struct SnifferOptions {
  /// "eth0", "mlx5_0", or "mlx5_0:2" for a second port.
  std::string device;
  std::uint32_t snap_length = 0;
  /// A BPF expression; empty for none.
  std::string filter;
};

/// The kernel may hold a frame back for this long.
inline constexpr Nanos hand_over_time = 20 * millisecond;

/// Tries libpcap, and then libibverbs. Throws InputError, which says what to do.
std::unique_ptr<Sniffer> open_sniffer(const SnifferOptions& options);
/// Null if `options.device` is no RDMA device. Throws InputError if it is one and cannot be used.
std::unique_ptr<Sniffer> open_verbs_sniffer(const SnifferOptions& options);
/// Whether the kernel lists an RDMA device of this name.
bool is_rdma_device(const std::string& name);
/// The time of day, by which frames are stamped.
Nanos time_of_day();

}  // namespace rdmascope
