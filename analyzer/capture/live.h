#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "capture/source.h"

namespace rdmascope {

struct LiveOptions {
  /// A network interface, or an RDMA device such as mlx5_0.
  std::string device;
  /// 0 for whole frames.
  std::uint32_t snap_length = 0;
  std::optional<Nanos> duration;
  /// Of frames that pass the filter.
  std::optional<std::uint64_t> count;
};

/// Captures until the duration, the count or a stop request. Throws InputError.
std::unique_ptr<FrameSource> open_live(const LiveOptions& live, const ReadOptions& options = {});

}  // namespace rdmascope
